package testsuite_test

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"google.golang.org/grpc"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/runtimes"
	processruntime "github.com/respawn/respawn/internal/server/runtimes/process"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// world is one installation, with a Temporal, a bucket and a home of its own.
type world struct {
	*testing.T
	home string
	// engine is "" for the process runtime.
	engine testenv.Engine
	image  string
	// program is the respawn that commands and servers run.
	program string
	// wrapper, if set, is a command that servers are started under.
	wrapper []string
	// env is all that respawn's processes get, and flags what dev gets.
	env   []string
	flags []string
	dev   *process
	// address is Temporal's, and ui that of its UI.
	address, ui string
}

// onProcesses returns a world whose sandboxes are local processes, which is quick.
func onProcesses(t *testing.T, flags ...string) *world {
	t.Helper()
	return newWorld(t, "").start(flags...)
}

func onDocker(t *testing.T, flags ...string) *world {
	t.Helper()
	return newWorld(t, testenv.Docker(t)).start(flags...)
}

func newWorld(t *testing.T, engine testenv.Engine) *world {
	t.Helper()
	w := &world{T: t, home: t.TempDir(), engine: engine, program: testenv.Built(t, "respawn")}
	w.env = []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + w.home,
		"RESPAWN_HOME=" + w.home,
		"RESPAWN_PATIENCE=2m",
		"RESPAWN_RUNTIME=process",
		"RESPAWN_GUEST=" + testenv.Built(t, "respawn-guest"),
	}
	if engine != "" {
		w.env = append(w.env, "RESPAWN_RUNTIME=docker")
		w.env = append(w.env, engine.Env()...)
		w.image = engine.Image(t, testenv.Base)
	}
	t.Cleanup(func() {
		if w.removeAll(); t.Failed() {
			warnings := regexp.MustCompile(`(?m)^.*(level=INFO| INFO ).*\n?`).ReplaceAllString(w.logs(), "")
			t.Log("the last warnings:\n" + warnings[max(0, len(warnings)-2000):])
		}
	})
	return w
}

// process is a server that a test started.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// spawn starts a server, and returns its first line once it has printed one.
func (w *world) spawn(env []string, program string, args ...string) (*process, string) {
	w.Helper()
	log, err := os.OpenFile(filepath.Join(w.home, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(w, err)
	defer log.Close()
	command := slices.Concat(w.wrapper, []string{program}, args)
	p := &process{cmd: exec.CommandContext(context.Background(), command[0], command[1:]...), exited: make(chan struct{})}
	said, toSaid, err := os.Pipe()
	require.NoError(w, err)
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = env, toSaid, log
	require.NoError(w, errors.Join(p.cmd.Start(), toSaid.Close()))
	go func() {
		_ = p.cmd.Wait()
		_ = said.Close()
		close(p.exited)
	}()
	w.Cleanup(func() { p.end(syscall.SIGKILL) })
	line, _ := bufio.NewReader(said).ReadString('\n')
	require.NotEmpty(w, line, w.logs())
	return p, line
}

func (p *process) end(signal syscall.Signal) {
	_ = p.cmd.Process.Signal(signal)
	<-p.exited
}

// sweepEvery keeps the sweep, which is due on the hour, out of the tests that do not ask for one.
const sweepEvery = 10 * 365 * 24 * time.Hour

var noSweep = "--sweep-every=" + sweepEvery.String()

var readyLine = regexp.MustCompile(`^ready: Temporal at (\S+), its UI at (\S+)`)

// start runs respawn dev, with the flags that it last had and any more.
func (w *world) start(flags ...string) *world {
	w.Helper()
	w.flags = append(w.flags, flags...)
	args := append([]string{"dev", "--port", "0", "--ui-port", "0", noSweep}, w.flags...)
	var line string
	w.dev, line = w.spawn(w.env, w.program, args...)
	ready := readyLine.FindStringSubmatch(line)
	require.NotNil(w, ready, line)
	w.address, w.ui = ready[1], ready[2]
	return w
}

// in returns the world as a subtest sees it.
func (w *world) in(t *testing.T) *world {
	sub := *w
	sub.T = t
	return &sub
}

func (w *world) file(names ...string) string {
	text, _ := os.ReadFile(filepath.Join(w.home, filepath.Join(names...)))
	return strings.TrimSpace(string(text))
}

func (w *world) logs() string { return w.file("log") }

// write makes a file in the home, and returns its path.
func (w *world) write(name, content string) string {
	w.Helper()
	path := filepath.Join(w.home, name)
	require.NoError(w, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
	return path
}

func (w *world) client() *starter.Client {
	c := starter.New(starter.Config{URL: w.file("url"), Token: w.file("token"), Patience: time.Minute})
	w.Cleanup(c.Close)
	return c
}

func temporalOptions(address string, dialOptions ...grpc.DialOption) client.Options {
	return client.Options{
		HostPort:          address,
		Logger:            log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
		ConnectionOptions: client.ConnectionOptions{DialOptions: dialOptions},
	}
}

func (w *world) dispatcher() dispatch.Client {
	w.Helper()
	c, err := dispatch.Dial(temporalOptions(w.address), w.file("token"))
	require.NoError(w, err)
	w.Cleanup(c.Temporal.Close)
	return c
}

func (w *world) temporal() client.Client { return w.dispatcher().Temporal }

func (w *world) installation() string {
	var installation struct{ ID string }
	_ = json.Unmarshal([]byte(w.file("bucket", "installation.json")), &installation)
	return cmp.Or(installation.ID, w.file("installation"))
}

func (w *world) mine() string { return "label=respawn.installation=" + w.installation() }

func (w *world) processes() *processruntime.Runtime {
	return &processruntime.Runtime{Dir: filepath.Join(w.home, "sandboxes", w.installation())}
}

// resources lists the containers and volumes that sandboxes have.
func (w *world) resources() (containers, volumes []string) {
	w.Helper()
	if w.engine == "" {
		names := func(kind runtimes.Kind) (names []string) {
			all, _ := w.processes().List(context.Background(), kind)
			for _, resource := range all {
				names = append(names, resource.Name)
			}
			return names
		}
		return names(runtimes.Containers), names(runtimes.Volumes)
	}
	shared := func(name string) bool {
		return strings.HasPrefix(name, "respawn-guest-") || strings.HasPrefix(name, "respawn-install-") ||
			name == w.gateway()
	}
	containers = strings.Fields(w.engine.Run(w, "ps", "--all", "--format", "{{.Names}}", "--filter", w.mine()))
	containers = slices.DeleteFunc(containers, shared)
	volumes = strings.Fields(w.engine.Run(w, "volume", "ls", "--quiet", "--filter", w.mine()))
	volumes = slices.DeleteFunc(volumes, shared)
	return containers, volumes
}

// destroy removes a sandbox's container and volumes behind respawn's back.
func (w *world) destroy(name string) {
	w.Helper()
	box := w.status(name)
	w.remove(runtimes.Containers, box.ContainerID)
	w.remove(runtimes.Volumes, box.Volumes...)
}

func (w *world) remove(kind runtimes.Kind, names ...string) {
	w.Helper()
	for _, name := range slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" }) {
		if w.engine != "" && kind == runtimes.Containers {
			_, _ = w.engine.Try("unpause", name)
		}
		testenv.Eventually(w, name+" is removed", func() bool { // a checkpoint's helper may hold a volume for a moment
			if w.engine == "" {
				return w.processes().Remove(context.Background(), kind, name) == nil
			}
			_, err := w.engine.Try(string(kind), "rm", "--force", name)
			return err == nil
		})
	}
}

func (w *world) removeAll() {
	if w.installation() == "" {
		return
	}
	containers, volumes := w.resources()
	w.remove(runtimes.Containers, containers...)
	w.remove(runtimes.Volumes, volumes...)
	if w.engine == "" {
		require.NoError(w, w.processes().Release(context.Background()))
		return
	}
	_, _ = w.engine.Try("container", "rm", "--force", w.gateway())
	for _, kind := range []string{"container", "volume", "network", "image"} {
		listed, _ := w.engine.Try(kind, "ls", "--quiet", "--filter", w.mine())
		_, _ = w.engine.Try(append([]string{kind, "rm"}, strings.Fields(listed)...)...)
	}
}

// requireNoLeak waits until the engine has what the records name, and nothing else.
func (w *world) requireNoLeak() {
	w.Helper()
	testenv.Eventually(w, "nothing is left that no record names", func() bool {
		named, containers := []string{}, 0
		for _, box := range asJSON[[]sandbox.Sandbox](w, "ls") {
			if named = append(named, box.Volumes...); box.ContainerID != "" {
				containers++
			}
		}
		has, volumes := w.resources()
		volumes = slices.DeleteFunc(volumes, func(name string) bool { // an overlay's folders are part of it
			whole, _, isPart := strings.Cut(name, ".")
			return isPart && slices.Contains(named, whole)
		})
		if len(has) != containers {
			return false
		}
		return slices.Equal(slices.Sorted(slices.Values(volumes)), slices.Sorted(slices.Values(named)))
	})
}

// objects lists the files of the bucket that match a pattern under a sandbox's prefix.
func (w *world) objects(name, pattern string) []string {
	w.Helper()
	found, err := filepath.Glob(filepath.Join(w.home, "bucket", "sandboxes", w.status(name).ID, pattern))
	require.NoError(w, err)
	return found
}

// walk visits each file under a folder of the home.
func (w *world) walk(dir string, visit func(path string, content []byte)) {
	_ = filepath.WalkDir(filepath.Join(w.home, dir), func(path string, _ fs.DirEntry, _ error) error {
		if content, err := os.ReadFile(path); err == nil {
			visit(path, content)
		}
		return nil
	})
}

func (w *world) bucketSize() (size int) {
	w.walk("bucket", func(_ string, content []byte) { size += len(content) })
	return size
}

var standinDir string

// standin returns the path of the program that plays a model, an awkward agent and a dev server.
var standin = sync.OnceValue(func() string { return build("standin") })

func build(name string) string {
	path := filepath.Join(standinDir, name)
	cmd := exec.CommandContext(context.Background(), "go", "build", "-ldflags=-s -w", "-o", path, "./internal/"+name)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		panic(string(output))
	}
	return path
}

func TestMain(m *testing.M) {
	if os.Getenv(hookVariable) != "" {
		runHookedWorker()
		return
	}
	var err error
	if standinDir, err = os.MkdirTemp("", "respawn-standin-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(standinDir)
	m.Run()
}
