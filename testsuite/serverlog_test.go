package testsuite_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// echoServer is a setup that leaves a server, which prints what is added to the file "say".
const echoServer = "echo set up; : > say\n" +
	"(trap 'echo last words; exit' TERM\n" +
	"tail -n +1 -s 0.05 -f say &\n" +
	"while :; do sleep 1 & wait $!; done) 2>/dev/null &"

func (w *world) setupLog(name string) string {
	w.Helper()
	return w.ok("log", name, "--setup").stdout
}

func TestWhatSetupsServersPrint(t *testing.T) {
	t.Parallel()
	shared := onProcesses(t)

	t.Run("is followed through a pause until a stop, and outlasts the container", func(t *testing.T) {
		w := shared.in(t)
		w.create("a", w.script(echoServer))
		first := w.onTerminal(nil, "log", "a", "--setup", "--follow")
		first.expect("", "set up")
		w.sh("a", "printf 'one, ' >> say")
		first.expect("", "one, ")
		first.expect("\x03", "")
		require.Zero(t, first.exitCode())
		require.Equal(t, "set up\n", w.api(200, "GET /sandboxes/a/setup-log", ""), "it is sent only if asked for")

		w.ok("pause", "a")
		require.Equal(t, "set up\none,", w.setupLog("a"))
		second := w.onTerminal(nil, "log", "a", "--setup", "--follow")
		second.expect("", "one, ")
		require.Equal(t, sandbox.Paused, w.status("a").State)
		w.sh("a", "echo two >> say")
		require.Empty(t, second.expect("", "two"), "nothing is repeated")
		w.ok("stop", "a")
		second.expect("", "last words")
		require.Zero(t, second.exitCode())

		w.ok("recycle", "a")
		const all = "set up\none, two\nlast words"
		require.Equal(t, all, w.setupLog("a"))
		require.Equal(t, all, w.ok("log", "a", "--setup", "--follow").stdout)
		require.Equal(t, sandbox.Recycled, w.status("a").State)
	})
	t.Run("is followed from a setup that is live, and lets the sandbox go idle", func(t *testing.T) {
		w := shared.in(t)
		gate := filepath.Join(w.home, "setup")
		setup := w.script("echo waiting; " + gated(gate) + "\n" + echoServer)
		w.ok(w.creating("b", setup, "--idle-pause", "never", "--idle-stop", "1s", "--detach")...)
		w.awaitStep("b", "Running setup")
		following := w.onTerminal(nil, "log", "b", "--setup", "--follow")
		following.expect("", "waiting")
		w.write("setup.go", "")
		following.expect("", "set up")
		following.expect("", "last words")
		require.Zero(t, following.exitCode())
	})
	t.Run("is cut to its newest part, and says so", func(t *testing.T) {
		w := shared.in(t)
		w.create("c", w.script(echoServer))
		w.sh("c", "seq 1000000 >> say")
		var log string
		testenv.Eventually(t, "the last line is there", func() bool {
			log = w.setupLog("c")
			return strings.HasSuffix(log, "\n1000000")
		})
		require.Regexp(t, "^set up\n--- earlier output was dropped ---\n", log[:100])
		require.InDelta(t, guestapi.MaxServerOutput, len(log), 100)
	})
	t.Run("is followed through the worker of another host", func(t *testing.T) {
		w := shared.in(t)
		w.create("d", w.script(echoServer))
		other := w.join("other", "")
		following := other.onTerminal(nil, "log", "d", "--setup", "--follow")
		w.sh("d", "echo serving >> say")
		following.expect("", "serving")
		require.Equal(t, "set up\nserving", other.setupLog("d"))
		w.ok("stop", "d")
		following.expect("", "last words")
		require.Zero(t, following.exitCode())
	})
}
