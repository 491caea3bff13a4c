package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// rig is a respawn dev of its own, on the engine that DOCKER_HOST names.
type rig struct {
	home, image string
	engine      testenv.Engine
	env         []string
	dev         *exec.Cmd
	client      *starter.Client
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// check panics, so that what a part made is still removed.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func withRig(run func(*rig)) {
	r := &rig{home: must(os.MkdirTemp("", "respawn-bench-")), engine: testenv.Engine(os.Getenv("DOCKER_HOST"))}
	defer os.RemoveAll(r.home)
	if r.engine == "" {
		panic("set DOCKER_HOST to an engine that the benchmark may fill with containers")
	}
	r.image = must(r.engine.MakeImage(testenv.Base))
	r.env = append(r.engine.Env(), "PATH="+testenv.Root("bin")+":"+os.Getenv("PATH"), "HOME="+r.home, "RESPAWN_HOME="+r.home, "RESTIC_PASSWORD=bench")
	r.write("setup.sh", "true\n")
	r.write("small/README", "hello\n")
	r.start()
	defer r.stop()
	defer func() {
		r.forEach(must(r.client.List(context.Background(), nil)), func(ctx context.Context, box sandbox.Sandbox) error {
			_, err := r.client.Remove(ctx, box.Name)
			return err
		})
	}()
	run(r)
}

func (r *rig) start(flags ...string) {
	r.dev = exec.CommandContext(context.Background(), testenv.Root("bin", "respawn"), append([]string{"dev", "--port", "0", "--ui-port", "0"}, flags...)...)
	r.dev.Env = r.env
	ready := bufio.NewReader(must(r.dev.StdoutPipe()))
	check(r.dev.Start())
	must(ready.ReadString('\n'))
	r.client = starter.New(starter.Config{URL: r.read("url"), Token: r.read("token")})
}

func (r *rig) stop() {
	r.client.Close()
	check(r.dev.Process.Signal(syscall.SIGTERM))
	check(r.dev.Wait())
}

func (r *rig) path(name string) string { return filepath.Join(r.home, name) }

func (r *rig) read(name string) string {
	return strings.TrimSpace(string(must(os.ReadFile(r.path(name)))))
}

func (r *rig) write(name, content string) {
	check(os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	check(os.WriteFile(r.path(name), []byte(content), 0o644))
}

// sh runs a shell line in the home, and returns its output.
func (r *rig) sh(format string, args ...any) string {
	return must(testenv.Output(context.Background(), r.env, "bash", "-ec", "set -o pipefail; cd \"$HOME\"; "+fmt.Sprintf(format, args...)))
}

// line returns what runs a shell line, with $N as the round.
func (r *rig) line(format string, args ...any) func(int) {
	return func(round int) { r.sh("N=%d; %s", round, fmt.Sprintf(format, args...)) }
}

func (r *rig) spec() sandbox.Spec {
	return sandbox.Spec{Image: r.image, Agent: sandbox.Agent{Name: sandbox.Scripted}, Setup: r.path("setup.sh"), Repo: r.path("small"), Idle: sandbox.Idle{Pause: sandbox.Never}}
}

func (r *rig) create(name string) { must(r.client.Create(context.Background(), name, r.spec())) }

func (r *rig) status(name string) (box sandbox.Sandbox) {
	check(json.Unmarshal([]byte(r.sh("respawn status %s --json", name)), &box))
	return box
}

func (r *rig) forEach(boxes []sandbox.Sandbox, do func(context.Context, sandbox.Sandbox) error) {
	var group errgroup.Group
	group.SetLimit(4)
	for _, box := range boxes {
		group.Go(func() error { return do(context.Background(), box) })
	}
	check(group.Wait())
}

// resident returns the resident memory that a /proc status file shows, in MB.
func resident(status string) float64 {
	return float64(must(strconv.Atoi(regexp.MustCompile(`VmRSS:\s+(\d+)`).FindStringSubmatch(status)[1]))) / 1000
}
