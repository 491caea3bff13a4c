package testsuite_test

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
)

// openSSH runs OpenSSH's programs on the config that respawn prints.
type openSSH struct {
	*world
	config string
}

// withOpenSSH has the config printed by a program, and for a home, whose paths need quoting.
func (w *world) withOpenSSH() openSSH {
	w.Helper()
	dir := filepath.Join(w.home, `Ann's "100%" tools`)
	require.NoError(w, os.Mkdir(dir, 0o755))
	program, err := os.ReadFile(w.program)
	require.NoError(w, err)
	require.NoError(w, os.WriteFile(filepath.Join(dir, "respawn"), program, 0o755))
	require.NoError(w, os.Symlink(w.home, filepath.Join(dir, "home")))
	user := *w
	user.program = filepath.Join(dir, "respawn")
	user.env = []string{"RESPAWN_HOME=" + filepath.Join(dir, "home")}

	// OpenSSH finds its user's keys whatever HOME is.
	const noKeys = "\nHost *\n  IdentityFile /dev/null\n  BatchMode yes\n"
	return openSSH{world: w, config: w.write("ssh_config", user.ok("ssh", "--config").stdout+noKeys)}
}

// tool has none of respawn's variables, as in an editor that was started from a desktop.
func (s openSSH) tool(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), testenv.Program(s, name), args...)
	cmd.Dir = s.home
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.home, "GIT_SSH_COMMAND=ssh -F " + s.config}
	return cmd
}

// quietly requires that a program succeeds with no warning, and returns its output.
func (s openSSH) quietly(name string, args ...string) string {
	s.Helper()
	r := s.begin(s.tool(name, args...))()
	require.Equal(s, result{stdout: r.stdout}, r, "%s %s", name, strings.Join(args, " "))
	return r.stdout
}

func (s openSSH) ssh(args ...string) string {
	s.Helper()
	return s.quietly("ssh", append([]string{"-F", s.config}, args...)...)
}

func (s openSSH) try(host, line string) result {
	return s.begin(s.tool("ssh", "-F", s.config, host, line))()
}

// requireForward fetches a page through ssh -L. The near end is a socket, since ssh cannot choose a free port.
func (s openSSH) requireForward(host string) {
	s.Helper()
	// A sandbox of the process runtime has this machine's loopback ports.
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "a page")
	}))
	defer page.Close()
	socket := filepath.Join(s.TempDir(), "s")
	cmd := s.tool("ssh", "-F", s.config, "-L", socket+":"+page.Listener.Addr().String(), host, "echo; cat")
	stdin, err := cmd.StdinPipe()
	require.NoError(s, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(s, err)
	require.NoError(s, cmd.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	require.NoError(s, err)

	require.Equal(s, "a page", s.curl("--unix-socket", socket, "http://localhost/"))
	require.NoError(s, stdin.Close())
	require.NoError(s, cmd.Wait())
}

func TestOpenSSHWorksThroughThePrintedConfig(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	s := w.withOpenSSH()
	w.create("web", "--repo", w.repository("app", map[string]string{"a.txt": "a\n"}), "--env", "COLOUR=green")
	hostKey, err := w.client().SSHHostKey(t.Context(), "web")
	require.NoError(t, err)

	useEveryTool := func(round string) {
		require.Equal(t, "green", s.ssh("web.respawn", "echo $COLOUR"))
		project := "web.respawn:" + s.ssh("web.respawn", "pwd")
		s.quietly("scp", "-F", s.config, w.write(round, "sent "+round), project)
		s.quietly("scp", "-F", s.config, project+"/before", "fetched-"+round)
		require.Equal(t, "sent before", w.file("fetched-"+round))
		s.quietly("git", "clone", "--quiet", project, "clone-"+round)
		require.Equal(t, "a", w.file("clone-"+round, "a.txt"))
		s.requireForward("web.respawn")
	}
	useEveryTool("before")
	w.ok("recycle", "web")
	woken := s.try("web.respawn", "echo awake")
	require.Equal(t, "awake", woken.stdout)
	require.Regexp(t, `^Note: The sandbox was rebuilt.*\n$`, woken.stderr)
	useEveryTool("after")

	w.ok("fork", "web", "copy")
	require.Equal(t, "sent after", s.ssh("copy.respawn", "cat after"))
	w.ok("rm", "web", "--yes")
	gone := s.try("web.respawn", "true")
	require.Equal(t, 255, gone.code)
	require.Regexp(t, `Error: .*"web"`, gone.stderr)
	w.create("web")
	require.Equal(t, 7, s.try("web.respawn", "exit 7").code)

	require.Contains(t, w.file("known_hosts"), "web.respawn "+hostKey)
	require.NotContains(t, w.file("known_hosts"), "copy.respawn "+hostKey)
}

func TestSSHNeedsNoOpenSSH(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	w.ok("stop", "web")
	require.Equal(t, "2", w.ok("ssh", "web", "--", "echo one two | wc -w").stdout)
	require.Equal(t, "$HOME  'x'", w.exits(3, "ssh", "web", "--", "sh", "-c", `echo "$0"; exit 3`, "$HOME  'x'").stdout)
	require.Equal(t, sandbox.CodeNotFound, w.fails(3, "ssh", "absent").Code)
	require.Empty(t, w.exits(3, "ssh", "--stdio", "absent.respawn").stdout)
	require.Contains(t, w.exits(2, "ssh").stderr, "BOX is missing")

	shell := w.onTerminal(nil, "ssh", "web")
	shell.expect("stty size\r", "40 200")
	shell.expect("exit 5\r", "")
	require.Equal(t, 5, shell.exitCode())

	interrupted := w.command("ssh", "web", "--", "trap 'exit 9' INT; "+gated("first"))
	awaitInterrupted := w.begin(interrupted)
	w.awaitFile("web", "first.started")
	require.NoError(t, interrupted.Process.Signal(os.Interrupt))
	require.Equal(t, 9, awaitInterrupted().code)

	awaitCutOff := w.background("ssh", "web", "--", "trap '' TERM; "+gated("second"))
	w.awaitFile("web", "second.started")
	w.ok("stop", "web")
	require.Contains(t, awaitCutOff().stderr, "the sandbox is being stopped")
}
