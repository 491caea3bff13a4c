package testsuite_test

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
)

// pane is a real terminal, in a tmux server of its own, in which one command runs.
type pane struct {
	*world
	socket string
}

// inTmux runs respawn, and then shows its exit code.
func (w *world) inTmux(args ...string) *pane {
	w.Helper()
	// The path of a socket must be short.
	p := &pane{world: w, socket: filepath.Join(os.TempDir(), "respawn-tmux-"+rand.Text()[:8])}
	const script = `"$@"; echo "exit code $?"; sleep 600`
	p.tmux(append([]string{"new-session", "-d", "-x", "120", "-y", "40", "sh", "-c", script, "sh", w.program}, args...)...)
	w.Cleanup(func() {
		if screen, err := p.try("capture-pane", "-p"); err == nil && w.Failed() {
			w.Logf("the terminal shows:\n%s", strings.TrimSpace(screen))
		}
		_, _ = p.try("kill-server") // the test may have closed it
		_ = os.Remove(p.socket)
	})
	return p
}

func (p *pane) try(args ...string) (string, error) {
	args = slices.Concat([]string{"-u", "-f", os.DevNull, "-S", p.socket}, args)
	return testenv.Output(context.Background(), p.env, testenv.Program(p, "tmux"), args...)
}

func (p *pane) tmux(args ...string) string {
	p.Helper()
	output, err := p.try(args...)
	require.NoError(p, err)
	return output
}

// await waits until the screen has a text.
func (p *pane) await(text string) {
	p.Helper()
	testenv.Eventually(p, "the terminal shows "+text, func() bool { return p.shows(text) })
}

func (p *pane) shows(text string) bool {
	p.Helper()
	return strings.Contains(p.tmux("capture-pane", "-p", "-J"), text)
}

// paste returns once the line shows.
func (p *pane) paste(line string) {
	p.Helper()
	p.tmux("set-buffer", "--", line)
	p.tmux("paste-buffer", "-p")
	p.await(line)
}

func (p *pane) enter(line string) {
	p.Helper()
	p.press("-l", "--", line+"\r")
}

// pressEnterUntil is for an interface that ignores the key while it starts, or just after a paste. The presses
// are far apart, since Gemini CLI sends the prompt once for each that it reads before it next draws the screen.
func (p *pane) pressEnterUntil(text string) {
	p.Helper()
	var lastPress time.Time
	testenv.Eventually(p, "the terminal shows "+text, func() bool {
		if time.Since(lastPress) > 20*time.Second {
			p.press("Enter")
			lastPress = time.Now()
		}
		return p.shows(text)
	})
}

// press takes keys by tmux's names for them.
func (p *pane) press(keys ...string) {
	p.Helper()
	p.tmux(append([]string{"send-keys"}, keys...)...)
}

// close is as when the terminal's window is closed.
func (p *pane) close() {
	p.Helper()
	p.tmux("kill-server")
}
