package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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

// withRig calls run with a new rig, and then removes the rig and its sandboxes. The rig's respawn and
// scripts get the variables in env too.
func withRig(env []string, run func(*rig)) {
	r := &rig{home: must(os.MkdirTemp("", "respawn-bench-")), engine: testenv.Engine(os.Getenv("DOCKER_HOST"))}
	defer os.RemoveAll(r.home)
	if r.engine == "" {
		panic("set DOCKER_HOST to an engine that the benchmark may fill with containers")
	}
	r.image = must(r.engine.MakeImage(testenv.Base))
	r.env = append(r.engine.Env(),
		"PATH="+testenv.Root("bin")+":"+os.Getenv("PATH"),
		"HOME="+r.home,
		"RESPAWN_HOME="+r.home,
		"RESTIC_PASSWORD=bench",
	)
	r.env = append(r.env, env...)
	r.write("setup.sh", "true\n")
	r.write("small/README", "hello\n")
	r.start()
	defer r.stop()
	defer r.dropInstalls()
	defer r.removeSandboxes()
	run(r)
}

// start starts respawn dev, and returns when it is ready.
func (r *rig) start(flags ...string) {
	args := append([]string{"dev", "--port", "0", "--ui-port", "0"}, flags...)
	r.dev = exec.CommandContext(context.Background(), testenv.Root("bin", "respawn"), args...)
	r.dev.Env = r.env
	output := bufio.NewReader(must(r.dev.StdoutPipe()))
	check(r.dev.Start())
	must(output.ReadString('\n')) // Its first line says that it is ready.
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

// sh runs a shell script in the home, and returns its output.
func (r *rig) sh(format string, args ...any) string {
	script := `set -o pipefail; cd "$HOME"; ` + fmt.Sprintf(format, args...)
	return must(testenv.Output(context.Background(), r.env, "bash", "-ec", script))
}

// script returns a function for a [trial] that runs a shell script, with $N as the round.
func (r *rig) script(format string, args ...any) func(round int) {
	script := fmt.Sprintf(format, args...)
	return func(round int) { r.sh("N=%d; %s", round, script) }
}

func (r *rig) spec() sandbox.Spec {
	return sandbox.Spec{
		Image: r.image,
		Agent: sandbox.Agent{Name: sandbox.Scripted},
		Setup: r.path("setup.sh"),
		Repo:  r.path("small"),
		Idle:  sandbox.Idle{Pause: sandbox.Never},
	}
}

func (r *rig) create(name string) { must(r.client.Create(context.Background(), name, r.spec())) }

func (r *rig) status(name string) (box sandbox.Sandbox) {
	check(json.Unmarshal([]byte(r.sh("respawn status %s --json", name)), &box))
	return box
}

func (r *rig) removeSandboxes() {
	ctx := context.Background()
	inParallel(must(r.client.List(ctx, nil)), func(box sandbox.Sandbox) error {
		_, err := r.client.Remove(ctx, box.Name)
		return err
	})
}

// dropInstalls leaves the host without the installs that it has unpacked. No sandbox may have one.
func (r *rig) dropInstalls() {
	var installation struct{ ID string }
	check(json.Unmarshal([]byte(r.read("bucket/installation.json")), &installation))
	r.sh(`docker images --quiet 'respawn-install-%s-*' | xargs -r docker rmi
		docker volume ls --quiet --filter name=respawn-install-%[1]s- | xargs -r docker volume rm`, installation.ID)
}

// inParallel calls do with each item, a few at a time.
func inParallel[T any](items []T, do func(T) error) {
	var group errgroup.Group
	group.SetLimit(4)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	check(group.Wait())
}
