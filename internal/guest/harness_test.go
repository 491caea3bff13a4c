//go:build linux

package guest_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/guest"
	"github.com/respawn/respawn/internal/guest/procs"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// familyVariable marks a test's guest and all that it starts. A guest must never run here without
// --family: it would take every process of the machine for the sandbox's, and end them.
const familyVariable = "RESPAWN_TEST_GUEST"

// patience is a limit that only a test which is failing reaches.
const patience = sandbox.Duration(2 * time.Minute)

const secret = "made-up-secret-value"

var (
	masked = strings.Repeat("*", len(secret))
	none   = guestapi.None{}
)

// TestMain lets the test binary stand in for respawn-guest, so that the tests need nothing built.
func TestMain(m *testing.M) {
	if os.Getenv(familyVariable) == "" {
		os.Exit(m.Run())
	}
	if err := guest.Main(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// testGuest is a guest in a process of its own, with temporary folders for volumes.
type testGuest struct {
	t      *testing.T
	ctx    context.Context
	dir    string
	cmd    *exec.Cmd
	client *guestapi.Client
}

// newGuest starts a guest that has not been configured.
func newGuest(t *testing.T) *testGuest {
	ctx, cancel := context.WithTimeout(t.Context(), time.Duration(patience))
	t.Cleanup(cancel)
	g := &testGuest{t: t, ctx: ctx, dir: t.TempDir()}
	for _, name := range []string{"workspace", "state", "home"} {
		require.NoError(t, os.Mkdir(g.path(name), 0o755))
	}
	g.start()
	t.Cleanup(func() {
		g.kill()
		reports, _ := filepath.Glob(g.path("race.*")) // the pattern is valid
		for _, report := range reports {
			t.Error(g.read(filepath.Base(report)))
		}
	})
	return g
}

// configuredGuest starts a guest that has an empty project folder, and has not run setup.
func configuredGuest(t *testing.T) *testGuest {
	g := newGuest(t)
	g.configure()
	call(g, guestapi.Clone, guestapi.CloneInput{})
	return g
}

// readyGuest starts a guest that admits turns.
func readyGuest(t *testing.T) *testGuest {
	g := configuredGuest(t)
	require.Empty(t, g.setup("first", "").Failure)
	return g
}

func (g *testGuest) family() string { return familyVariable + "=" + g.dir }

// command returns a run of the guest's program, and a stream to its standard input and output.
func (g *testGuest) command(args ...string) (*exec.Cmd, io.ReadWriteCloser) {
	self, err := os.Executable()
	require.NoError(g.t, err)
	cmd := exec.CommandContext(g.ctx, self, args...)
	cmd.Dir = g.dir
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Env = []string{
		g.family(),
		"PATH=/usr/local/bin:/usr/bin:/bin",
		"HOME=" + g.path("home"),
		"GIT_CONFIG_NOSYSTEM=1",
		"GORACE=atexit_sleep_ms=0 log_path=" + g.path("race"),
	}
	stdin, err := cmd.StdinPipe()
	require.NoError(g.t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(g.t, err)
	return cmd, pipes{stdout, stdin}
}

type pipes struct {
	io.ReadCloser
	io.Writer
}

func (g *testGuest) start() {
	cmd, stream := g.command("serve", "--stdio", "--socket", "guest.sock", "--family", g.family(),
		"--workspace", g.path("workspace"), "--state", g.path("state"), "--run", g.path("run"), "--marker", "volume-1")
	require.NoError(g.t, cmd.Start())
	client, err := guestapi.NewClient(stream)
	require.NoError(g.t, err)
	g.cmd = cmd
	g.client = client
}

// kill ends the guest and all that it has started, with no warning.
func (g *testGuest) kill() {
	_ = g.cmd.Process.Kill() // it may have ended with its context
	_ = g.cmd.Wait()         // it was killed
	_ = g.client.Close()
	assert.True(g.t, procs.End(func() []int { return procs.Family(0, g.family()) }, 0))
}

// restart is what a container goes through when it is killed and started again.
func (g *testGuest) restart() {
	g.kill()
	g.start()
}

// resume brings a guest that has a workspace to the point where it admits turns.
func (g *testGuest) resume() {
	g.configure()
	require.Empty(g.t, g.setup("resume", "").Failure)
}

func call[In, Out any](g *testGuest, c guestapi.Call[In, Out], in In) Out {
	g.t.Helper()
	out, err := c.Do(g.ctx, g.client, in)
	require.NoError(g.t, err)
	return out
}

func open[In any](g *testGuest, s guestapi.Stream[In], in In, input io.Reader) io.ReadCloser {
	g.t.Helper()
	stream, err := s.Open(g.ctx, g.client, in, input)
	require.NoError(g.t, err)
	g.t.Cleanup(func() { _ = stream.Close() })
	return stream
}

func readAll(t *testing.T, r io.Reader) string {
	t.Helper()
	data, err := io.ReadAll(r)
	require.NoError(t, err)
	return string(data)
}

func requireCode(t *testing.T, want sandbox.Code, err error) {
	t.Helper()
	require.Equal(t, want, sandbox.CodeOf(err), "the error is %v", err)
}

func (g *testGuest) status() guestapi.Status { return call(g, guestapi.GetStatus, none) }

func (g *testGuest) configure() guestapi.Status {
	return call(g, guestapi.Configure, guestapi.Config{
		Env:     map[string]string{"COLOUR": "green"},
		Secrets: map[string]string{"TOKEN": secret},
	})
}

// setup runs a script, or with "" the repository's own.
func (g *testGuest) setup(id, script string) guestapi.SetupResult {
	in := guestapi.SetupInput{ID: id, Timeout: patience}
	if script != "" {
		in.Script = []byte(script)
	}
	return call(g, guestapi.Setup, in)
}

func (g *testGuest) path(names ...string) string {
	return filepath.Join(g.dir, filepath.Join(names...))
}

func (g *testGuest) read(name string) string {
	g.t.Helper()
	data, err := os.ReadFile(g.path(name))
	require.NoError(g.t, err)
	return string(data)
}

func (g *testGuest) write(name, text string) {
	require.NoError(g.t, os.MkdirAll(filepath.Dir(g.path(name)), 0o755))
	require.NoError(g.t, os.WriteFile(g.path(name), []byte(text), 0o644))
}

type execResult struct {
	stdout, stderr string
	exit           int
}

// exec runs a command to its end, with these frames as its input.
func (g *testGuest) exec(in guestapi.ExecInput, frames ...guestapi.Frame) execResult {
	var input bytes.Buffer
	for _, frame := range frames {
		require.NoError(g.t, json.NewEncoder(&input).Encode(frame))
	}
	return readFrames(g.t, open(g, guestapi.Exec, in, &input))
}

func readFrames(t *testing.T, output io.Reader) execResult {
	var result execResult
	decoder := json.NewDecoder(output)
	for {
		var frame guestapi.Frame
		require.NoError(t, decoder.Decode(&frame))
		result.stdout += string(frame.Stdout)
		result.stderr += string(frame.Stderr)
		if frame.Exit != nil {
			result.exit = *frame.Exit
			return result
		}
	}
}

func shell(script string) guestapi.ExecInput {
	return guestapi.ExecInput{Command: []string{"sh", "-c", script}}
}

// sh returns the output of a script that must succeed.
func (g *testGuest) sh(script string) string {
	g.t.Helper()
	result := g.exec(shell(script))
	require.Zero(g.t, result.exit, result.stderr)
	return strings.TrimSpace(result.stdout)
}

// blocker is a command that runs in the sandbox until the test releases it.
type blocker struct {
	t       *testing.T
	script  string
	pidFile string
	fifo    *os.File
}

func (g *testGuest) newBlocker() *blocker {
	dir := g.t.TempDir()
	b := &blocker{t: g.t, script: filepath.Join(dir, "block"), pidFile: filepath.Join(dir, "pid")}
	fifo := filepath.Join(dir, "fifo")
	require.NoError(g.t, syscall.Mkfifo(fifo, 0o600))
	var err error
	b.fifo, err = os.OpenFile(fifo, os.O_RDWR, 0) // open for reading too, so that this does not block
	require.NoError(g.t, err)
	g.t.Cleanup(func() { _ = b.fifo.Close() })
	script := fmt.Sprintf("echo $$ > '%s'; read line < '%s'\n", b.pidFile, fifo)
	require.NoError(g.t, os.WriteFile(b.script, []byte(script), 0o644))
	return b
}

func (b *blocker) command() string { return "sh '" + b.script + "'" }

// awaitStart returns the command's process.
func (b *blocker) awaitStart() int {
	var pid int
	eventually(b.t, func() bool {
		text, _ := os.ReadFile(b.pidFile) // it is not there yet
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid != 0
	})
	return pid
}

func (b *blocker) release() {
	_, err := b.fifo.WriteString("\n")
	require.NoError(b.t, err)
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Duration(patience), 5*time.Millisecond)
}

func alive(pid int) bool {
	_, found := procs.Find(pid)
	return found
}
