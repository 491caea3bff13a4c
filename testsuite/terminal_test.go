package testsuite_test

import (
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
)

// terminal is a command on a real pseudo-terminal.
type terminal struct {
	*world
	pty  *os.File
	cmd  *exec.Cmd
	mu   sync.Mutex
	seen []byte
}

func (w *world) onTerminal(env []string, args ...string) *terminal {
	w.Helper()
	term := &terminal{world: w, cmd: w.command(args...)}
	term.cmd.Env = slices.Concat(w.env, []string{"TERM=xterm"}, env)
	var err error
	term.pty, err = pty.StartWithSize(term.cmd, &pty.Winsize{Rows: 40, Cols: 200})
	require.NoError(w, err)
	w.Cleanup(func() {
		if _ = term.pty.Close(); w.Failed() {
			w.Logf("the terminal has: %q", term.unread())
		}
	})
	go func() { _, _ = io.Copy(term, term.pty) }()
	return term
}

func (t *terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seen = append(t.seen, p...)
	return len(p), nil
}

func (t *terminal) unread() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.seen)
}

// expect types keys, waits for a text, and returns all up to it.
func (t *terminal) expect(keys, text string) (before string) {
	t.Helper()
	_, err := t.pty.WriteString(keys)
	require.NoError(t, err)
	testenv.Eventually(t, "the terminal shows "+text, func() (found bool) {
		t.mu.Lock()
		defer t.mu.Unlock()
		var rest string
		if before, rest, found = strings.Cut(string(t.seen), text); found {
			t.seen = []byte(rest)
		}
		return found
	})
	return before
}

func (t *terminal) exitCode() int {
	_ = t.cmd.Wait()
	return t.cmd.ProcessState.ExitCode()
}

func TestChat(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web", "--model", "small", w.script("if test -e slow; then "+gated("setup")+"; fi"))
	w.sh("web", "touch slow")
	w.ok("stop", "web")
	chat := w.onTerminal(nil, "chat", "web")
	chat.expect("", "web/main> ")

	chat.expect("The codeword is PELIXX\x7f\x7fCAN.\r", "Running setup")
	chat.expect(askCodeword+"\r", "Kept for when this is done")
	w.sh("web", "touch setup.go")
	chat.expect("", "I remember PELICAN.")

	chat.expect("!"+gated("a")+"\r", "● echo x")
	chat.expect("model?\r", "(steered) model?")
	w.sh("web", "touch a.go")
	chat.expect("", "small")
	chat.expect("!sleep 1000\r", "● sleep 1000")
	chat.expect("\x03", "turn 4 was cancelled")

	require.Contains(t, chat.expect("/\t", "/help  /exit"), "/new  /fork")
	chat.expect("h\t\r", "Go on in a fork")
	chat.expect("/fork idea 1\r", "web/idea> ")
	chat.expect("/model large\r", "web/idea-2> ")
	chat.expect("\x1b[200~model?\r"+askCodeword+"\x1b[201~\r", "large\r\n")
	chat.expect("/new\r", "web/idea-3> ")
	chat.expect("/restart\r", "The sandbox has restarted.")
	chat.expect("/reset\r", "Go ahead?")
	chat.expect("y\r", "respawn restore web")
	chat.expect("\x04", "")
	require.Zero(t, chat.exitCode())
	chat = w.onTerminal(nil, "chat", "web")
	chat.expect("", "web/idea-3> ")
	chat.expect("/exit\r", "")
	require.Zero(t, chat.exitCode())
	require.Len(t, w.turns("web"), 4)
	require.Len(t, w.turns("web/idea-2"), 2)
}

func TestCommandsOnATerminal(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	w.create("web")

	shell := w.onTerminal(nil, "exec", "web", "--", "bash", "--norc")
	shell.expect("", "# ")
	shell.expect("stty size\r", "40 200")
	shell.expect("exit 7\r", "exit")
	require.Equal(t, 7, shell.exitCode())

	declined := w.onTerminal(nil, "rm", "web")
	declined.expect("", "cannot be undone")
	declined.expect("n\r", "nothing was changed")
	require.Equal(t, 1, declined.exitCode())

	const colour = `\x1b\[[0-9]+m`
	require.Regexp(t, colour, w.onTerminal(nil, "restart", "web").expect("", "web is running"))
	plain := w.onTerminal([]string{"NO_COLOR=1"}, "reset", "web")
	plain.expect("", "[y/N]")
	shown := plain.expect("y\r", "web is running")
	require.Contains(t, shown, "✓ Running setup")
	require.NotRegexp(t, colour, shown)
}
