package testsuite_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// counting is a setup script that counts its runs and leaves a server behind.
const counting = "echo run >> setup-runs; sleep 1000 & echo $! > server.pid; test -z \"$BREAK\"\n"

func (w *world) setupRuns(name string) int {
	w.Helper()
	return strings.Count(w.sh(name, "cat setup-runs"), "run")
}

func (w *world) dockerState(id string) string {
	w.Helper()
	return w.engine.Run(w, "inspect", "--format", "{{.State.Status}}", id)
}

func TestPauseKeepsProcessesAndStopEndsThem(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	box := w.create("web", w.script(counting))
	const server = "cut -d' ' -f1,22 /proc/$(cat server.pid)/stat"
	before := w.sh("web", server)

	require.Equal(t, sandbox.Paused, w.operate("pause", "web").State)
	require.Equal(t, "paused", w.dockerState(box.ContainerID))
	resumed := w.operate("resume", "web")
	require.Equal(t, sandbox.Running, resumed.State)
	require.False(t, resumed.Seeded)
	require.Equal(t, before, w.sh("web", server))
	require.Equal(t, 1, w.setupRuns("web"))

	require.Equal(t, sandbox.Stopped, w.operate("stop", "web").State)
	require.Equal(t, "exited", w.dockerState(box.ContainerID))
	require.Equal(t, sandbox.CodeConflict, w.fails(4, "pause", "web").Code)
	resumed = w.operate("resume", "web")
	require.False(t, resumed.Seeded)
	require.Equal(t, box.ContainerID, resumed.ContainerID)
	require.Equal(t, 2, w.setupRuns("web"))
}

func TestRestartAppliesPendingSettingsOrGoesBack(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	box := w.create("web", "--model", "small", w.script(counting))
	w.prompt("web", "The codeword is PELICAN.\n!echo kept > notes; echo installed > /etc/package")
	require.True(t, w.operate("set", "web", "--model", "large", "--memory", "1GiB").SettingsPending)
	for _, command := range [][]string{{"status", "web"}, {"prompt", "web", "model?"}, {"resume", "web"}} {
		r := w.ok(command...)
		require.Contains(t, r.stdout+r.stderr, "pending")
	}
	require.Equal(t, "small", w.prompt("web", "model?").Reply)

	progress := w.ok("restart", "web").stderr
	require.Regexp(t, `(?s)/workflows/respawn%2Fweb%2F.*Stopping\nStarting\nRunning setup\n`, progress)
	require.False(t, w.status("web").SettingsPending)
	require.Equal(t, "large", w.prompt("web", "model?").Reply)
	require.Equal(t, "kept\ninstalled", w.sh("web", "cat notes /etc/package"))
	require.Equal(t, "1073741824", w.engine.Run(t, "inspect", "--format", "{{.HostConfig.Memory}}", box.ContainerID))
	require.Equal(t, 2, w.setupRuns("web"))

	failure := w.fails(1, "set", "web", "--model", "other", "-e", "BREAK=1", "--restart")
	require.True(t, failure.Compensated)
	require.Equal(t, "Running setup", failure.Step)
	require.Contains(t, failure.Message, `is back on its earlier settings; see: respawn log web --setup`)
	require.Equal(t, "large", w.prompt("web", "model?").Reply)

	w.ok("set", "web", "--unset", "env.BREAK", "--image", w.engine.Image(t, testenv.User))
	moved := w.operate("restart", "web")
	require.NotEqual(t, box.ContainerID, moved.ContainerID)
	require.Contains(t, strings.Join(moved.Notices, " "), "packages installed outside /workspace")
	const showUserAndNotes = "echo more >> notes; test ! -e /etc/package && echo $(id -un) $(head -1 notes)"
	require.Equal(t, "dev kept", w.sh("web", showUserAndNotes))
	w.ok("recycle", "web")
	require.Equal(t, "other", w.prompt("web", "model?").Reply)
	w.requireRecall("web", sandbox.Native, "PELICAN")
	w.requireNoLeak()
}

func TestResetIsCleanAndItsFailurePutsTheOldContainerBack(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	old := w.create("web", "--repo", w.repository("app", map[string]string{".respawn/setup.sh": counting}))
	w.prompt("web", "The codeword is PELICAN.\n!echo draft > notes")
	require.Contains(t, w.fails(2, "reset", "web").Message, "--yes")

	w.ok("set", "web", "-e", "BREAK=1")
	require.True(t, w.fails(1, "reset", "web", "--yes").Compensated)
	back := w.status("web")
	require.Equal(t,
		[]any{sandbox.Running, old.ContainerID, old.Volumes},
		[]any{back.State, back.ContainerID, back.Volumes})
	require.Equal(t, "draft", w.sh("web", "cat notes"))
	w.requireNoLeak()

	w.ok("set", "web", "--unset", "env")
	kept := w.operate("reset", "web", "--yes", "--keep-workspace")
	require.NotEqual(t, old.Volumes[0], kept.Volumes[0])
	require.Equal(t, "draft", w.sh("web", "cat notes"))

	clean := w.operate("reset", "web", "--yes")
	require.NotEqual(t, kept.ContainerID, clean.ContainerID)
	require.Equal(t, 3, clean.Generation)
	require.Equal(t, "gone", w.sh("web", "test -e notes || echo gone"))
	w.destroy("web")
	require.Equal(t, "gone", w.sh("web", "test -e notes || echo gone"), "a resume must not undo the reset")
	w.requireRecall("web", sandbox.Native, "PELICAN")

	w.ok("restore", "web", "--yes", "--checkpoint", clean.Checkpoint.ID)
	require.Equal(t, "draft", w.sh("web", "cat notes"))
	w.requireNoLeak()
}

func TestResumeLooksFirstAndDoesTheLeast(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	w.create("web", "--image", w.engine.Image(t, testenv.User))
	w.prompt("web", "The codeword is PELICAN.\n!echo saved > notes")
	w.sh("web", "echo unsaved > notes")

	w.remove(runtimes.Containers, w.status("web").ContainerID)
	require.Equal(t, sandbox.Stopped, w.status("web").State)
	require.Empty(t, asJSON[[]sandbox.Sandbox](w, "ls")[0].ContainerID)
	require.False(t, w.operate("resume", "web").Seeded)
	require.Equal(t, "unsaved", w.sh("web", "cat notes"), "a whole volume is never overwritten")

	box := w.status("web")
	w.remove(runtimes.Containers, box.ContainerID)
	w.remove(runtimes.Volumes, box.Volumes[1])
	require.True(t, w.operate("resume", "web").Seeded)
	require.Equal(t, "unsaved", w.sh("web", "cat notes"))
	w.requireRecall("web", sandbox.Native, "PELICAN")

	w.engine.Run(t, "restart", w.status("web").ContainerID)
	w.requireRecall("web", sandbox.Native, "PELICAN")

	w.destroy("web")
	require.Equal(t, sandbox.Recycled, w.status("web").State)
	require.True(t, w.requireRecall("web", sandbox.Native, "PELICAN").Seeded)
	require.Equal(t, "dev", w.sh("web", "stat -c %U notes"))
	w.requireNoLeak()
}

func TestWhatCannotSucceedFailsAtOnceAndLeavesNothing(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	failure := w.fails(1, "create", "web", "--image", "localhost:1/no/such:image", "--request-id", "one")
	require.Contains(t, failure.Message, "cannot be pulled")
	for _, event := range w.history(w.temporal(), "respawn/web/one", "").GetEvents() {
		require.LessOrEqual(t, event.GetActivityTaskStartedEventAttributes().GetAttempt(), int32(1))
	}
	require.Contains(t, w.fails(2, w.creating("web", "--network", "absent")...).Message, "no network")
	misspelledSpec := w.write("spec.yaml", "agent: scripted\nimgae: x\n")
	require.Contains(t, w.fails(2, "create", "web", "-f", misspelledSpec).Message, "line 2")
	w.fails(2, "create", "Web")
	w.fails(2, "create", "web", "--no-such-flag")
	w.fails(3, "status", "web")
	w.fails(3, "prompt", "web", "hello")
	require.Empty(t, asJSON[[]sandbox.Sandbox](w, "ls"))
	w.requireNoLeak()

	require.Contains(t, w.fails(1, "create", "web", "--image", w.image).Message, "its command is not in the image")
	require.Equal(t, sandbox.Errored, w.status("web").State)
	w.fails(4, w.creating("web")...)
	w.ok("set", "web", "--agent", "scripted", "--restart")

	w.dev.end(syscall.SIGTERM)
	require.Contains(t, w.fails(5, "restart", "web").Message, "respawn dev")
}

func TestARepeatedRequestIDRepeatsNoEffect(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web", w.script(counting))
	for range 2 {
		require.Equal(t, "respawn/web/r1", w.operate("restart", "web", "--request-id", "r1").WorkflowID)
		require.Equal(t, "Noted.", w.ok("prompt", "web", "hello", "--request-id", "p1").stdout)
	}
	w.fails(4, "prompt", "web", "other words", "--request-id", "p1")

	w.dev.end(syscall.SIGTERM)
	require.NoError(t, os.RemoveAll(filepath.Join(w.home, "temporal")))
	w.start()
	w.ok("restart", "web", "--request-id", "r1")
	require.Equal(t, "Noted.", w.ok("prompt", "web", "hello", "--request-id", "p1").stdout)
	w.fails(4, "stop", "web", "--request-id", "r1")
	require.Equal(t, 2, w.setupRuns("web"))
	require.Len(t, w.turns("web"), 1)
}

func TestOperationsInterruptOnlyTheTurnThatWasSent(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	w.create("web")
	first := w.liveTurn("web", "a")
	w.ok("prompt", "web", "The codeword is SECOND.", "--detach")
	w.ok("restart", "web")
	require.Equal(t, 1, first().code)
	require.Equal(t, sandbox.Interrupted, parse[starter.Reply](w, first()).StopReason)
	require.NotEmpty(t, parse[starter.Reply](w, first()).Checkpoint)
	w.requireRecall("web", sandbox.Native, "SECOND")

	frozen := w.liveTurn("web", "b")
	w.ok("pause", "web")
	next := w.background("prompt", "web", "--json", "hello")
	w.awaitState("web", sandbox.Running)
	w.sh("web", "touch b.go")
	require.Equal(t, "passed b", parse[starter.Reply](w, frozen()).Reply)
	require.Equal(t, 5, parse[starter.Reply](w, next()).Turn.Turn)

	lost := w.liveTurn("web", "c")
	w.destroy("web")
	require.Equal(t, sandbox.Interrupted, parse[starter.Reply](w, lost()).StopReason)
	w.requireRecall("web", sandbox.Bootstrap, "SECOND")
	w.requireNoLeak()
}

func TestTheEntityContinuesAsNewWithItsQueueAndTimers(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	c, ref := w.client(), sandbox.Ref{Sandbox: "web"}
	first := w.liveTurn("web", "a")
	for n := range sandbox.MaxWaitingRequests {
		_, err := c.Prompt(t.Context(), ref, fmt.Sprint("prompt ", n), starter.Detach())
		require.NoError(t, err)
	}
	require.Contains(t, w.fails(4, "prompt", "web", "one too many").Message, "limit of 100")
	w.sh("web", "touch a.go")
	require.Zero(t, first().code)
	w.ok("set", "web", "--idle-stop", "2s")
	w.awaitState("web", sandbox.Stopped)

	turns := w.turns("web")
	require.Len(t, turns, 1+sandbox.MaxWaitingRequests)
	for n, turn := range turns[1:] {
		require.Equal(t, fmt.Sprint("prompt ", n), turn.Prompt)
	}
	const continued = "RespawnSandbox = 'web' AND WorkflowType = 'Sandbox' AND ExecutionStatus = 'ContinuedAsNew'"
	require.NotEmpty(t, w.histories(continued))
	testenv.Eventually(t, "the entity, with nothing left to time, has completed", func() bool {
		return len(w.histories("RespawnSandbox = 'web' AND ExecutionStatus = 'Running'")) == 0
	})
}
