package testsuite_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// released returns the world as the last release's programs see it.
func (w *world) released() *world {
	w.Helper()
	old := *w
	old.program = testenv.Released(w, "bin", "respawn")
	old.env = append(slices.Clone(w.env), "RESPAWN_GUEST="+testenv.Released(w, "bin", "respawn-guest"))
	return &old
}

func checksumOf(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return fmt.Sprintf("%x", sha256.Sum256(content))
}

func TestWhatTheReleaseHasUnderWayCarriesOverAnUpgrade(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Docker(t))
	old := w.released().start()
	web := old.create("web")
	old.plant("web", "A")
	old.create("slow", w.script("if test -e slow; then "+gated("setup")+"; fi"))
	old.sh("slow", "touch slow")
	restart := old.background("restart", "slow")
	old.awaitStep("slow", "Running setup")
	turn := old.liveTurn("web", "a")
	old.ok("prompt", "web", "The codeword is B.", "--detach", "--request-id", "queued")
	old.dev.end(syscall.SIGTERM)

	w.start()
	w.sh("web", "touch a.go")
	w.sh("slow", "touch setup.go")
	require.Equal(t, "passed a", parse[starter.Reply](w, turn()).Reply)
	require.Zero(t, restart().code, restart().stderr)
	require.Equal(t, "x", w.sh("slow", "cat setup.started"), "setup ran once")
	queued := asJSON[starter.Reply](w, "prompt", "web", "The codeword is B.", "--request-id", "queued")
	require.Equal(t, 3, queued.Turn.Turn, "today's command repeats the release's request")

	guest := func() string { return w.sh("web", "sha256sum /respawn/bin/respawn-guest | cut -d' ' -f1") }
	require.Equal(t, web.ContainerID, w.operate("restart", "web").ContainerID)
	require.Equal(t, checksumOf(t, testenv.Released(t, "bin", "respawn-guest")), guest())
	require.Contains(t, w.fails(4, "prompt", "web", "Read.", "--file", "url").Message, "respawn recycle web")
	w.plant("web", "C")
	w.ok("reset", "web", "--yes", "--keep-workspace")
	require.Equal(t, checksumOf(t, testenv.Built(t, "respawn-guest")), guest())
	require.Equal(t, "c", w.sh("web", "cat turn"))
	w.requireRecall("web", sandbox.Native, "A, B, C")
}

func TestTheReleasedCommandAndGuestWorkWithTodaysWorker(t *testing.T) {
	t.Parallel()
	w := onDocker(t, "--guest", testenv.Released(t, "bin", "respawn-guest"))
	old := w.released()
	old.mainJob()

	old.create("web", w.script("echo set up"))
	require.Contains(t, old.ok("restart", "web").stderr, "set up")
	require.Equal(t, "set up", old.setupLog("web"))
	require.Equal(t, "set up", w.setupLog("web"))
	require.Contains(t, w.exits(4, "log", "web", "--setup", "--follow").stderr, "respawn recycle web")
	old.plant("web", "A", "B")
	require.Contains(t, old.ok("diff", "web").stdout, "-a\n+b")
	old.ok("fork", "web", "copy", "--at", "1")
	old.requireRecall("copy", sandbox.Native, "A")
	turn := old.liveTurn("web", "a")
	old.ok("steer", "web", "hello")
	old.ok("cancel", "web")
	require.Equal(t, sandbox.Cancelled, parse[starter.Reply](w, turn()).StopReason)
	require.Len(t, old.turns("web"), 3)
	require.Equal(t, sandbox.CodeNotFound, old.fails(3, "restart", "absent").Code)

	w.ok("set", "web", "--install", w.write("install.sh", "true"))
	require.Contains(t, w.fails(4, "restart", "web").Message, "respawn recycle gives it a new one")
}

func TestTheReleaseOpensWhatTodaysWorkerStored(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	w.plant("web", "A")
	w.ok("recycle", "web")
	w.dev.end(syscall.SIGTERM)
	require.NoError(t, os.RemoveAll(filepath.Join(w.home, "temporal")))

	old := w.released().start()
	old.requireRecall("web", sandbox.Native, "A")
	require.Equal(t, "a", old.sh("web", "cat turn"))
}
