package testsuite_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// No wait is without end, and each can be cancelled.

func TestARequestDisplacesAPeriodicCheckpointThatAStalledGuestHoldsUp(t *testing.T) {
	t.Parallel()
	w := onDocker(t, "--checkpoint-every", "1s")
	box := w.create("web")
	w.sh("web", "echo unsaved > notes")
	w.engine.Run(t, "exec", box.ContainerID, "sh", "-c", signalGuest("STOP"))
	w.awaitStep("web", "Checkpointing")
	require.Equal(t, "Checkpoint", w.status("web").Operation.Name)
	w.ok("restart", "web")
	require.NotEmpty(t, w.histories("WorkflowType = 'Checkpoint' AND RespawnOutcome = 'cancelled'"))
	require.Equal(t, "unsaved", w.sh("web", "cat notes"))
}

func TestATurnAndACommandEndWhenTheirGuestStallsAndNotWhenItIsPaused(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	w.create("paused")
	frozen := w.liveTurn("paused", "a")
	w.ok("pause", "paused")

	box := w.create("web")
	turn := w.liveTurn("web", "a")
	command := w.background("exec", "web", "--", "sh", "-c", gated("command"))
	w.awaitFile("web", "command.started")
	w.engine.Run(t, "exec", box.ContainerID, "sh", "-c", signalGuest("STOP"))
	w.awaitState("web", sandbox.Stopped)
	require.Equal(t, sandbox.Interrupted, parse[starter.Reply](w, turn()).StopReason)
	require.Equal(t, 1, command().code)
	require.Equal(t, "x", w.prompt("web", "!cat a.started").Reply)

	w.sh("paused", "touch a.go")
	require.Zero(t, frozen().code, frozen().stderr)
}

func TestACloneFromAServerThatNeverAnswersFails(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer silent.Close()
	defer silent.CloseClientConnections()
	failure := w.fails(1, w.creating("web", "--repo", silent.URL+"/app.git", "--setup-timeout", "2s")...)
	require.Equal(t, "Cloning", failure.Step)
	require.Contains(t, failure.Message, silent.URL+"/app.git made no progress within setup_timeout (2s)")
	w.requireNoLeak()
}

func TestACheckpointIsTriedAgainWhenTheBucketFailsInTheMiddle(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "").start("--no-worker").join("a", "")
	w.create("web")
	sum := w.sh("web", "head -c 30000000 /dev/urandom > large; sha256sum large")
	w.dev.limitFiles("1000000")
	checkpoint := w.background("checkpoint", "web")
	w.awaitLogged("file too large", 3)
	w.dev.limitFiles("unlimited")
	require.Zero(t, checkpoint().code, checkpoint().stderr)
	w.destroy("web")
	require.Equal(t, sum, w.sh("web", "sha256sum large"))
}

func TestAPromptThatIsWakingItsSandboxCanBeEnded(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	for name, end := range map[string]func(prompt *exec.Cmd){
		"interrupt": func(prompt *exec.Cmd) { require.NoError(t, prompt.Process.Signal(os.Interrupt)) },
		"cancel":    func(*exec.Cmd) { w.ok("cancel", "cancel") },
		"rm":        func(*exec.Cmd) { w.ok("rm", "rm", "--yes") },
	} {
		w.create(name, w.script("test ! -e slow || sleep 1000"))
		w.sh(name, "touch slow")
		w.ok("stop", name)
		prompt := w.command("prompt", name, "Hello.", "--json")
		wait := w.begin(prompt)
		w.awaitStep(name, "Running setup")
		end(prompt)
		require.Equal(t, sandbox.CodeCancelled, parse[struct{ Error sandbox.Error }](w, wait()).Error.Code, name)
		require.NotContains(t, strings.ToLower(w.logs()), "panic", name)
	}
}

func TestAFullBucketShowsInTheChecksAndRmMakesRoom(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	bucket := w.smallDisk("bucket")
	w.start().create("web")
	w.prompt("web", "!head -c 3000000 /dev/urandom > large")
	turn := w.liveTurn("web", "a")
	require.Error(t, os.WriteFile(filepath.Join(bucket, "filling"), make([]byte, 8<<20), 0o600))
	w.sh("web", "touch a.go") // the turn now waits for room

	testenv.Eventually(t, "doctor fails", func() bool { return strings.Contains(w.run("doctor").stdout, "FAIL bucket") })
	require.Contains(t, w.curl(w.file("url")+"/health"), `"bucket":false`)
	w.dev.end(syscall.SIGTERM)
	w.start().ok("rm", "web", "--yes")
	require.Equal(t, 1, turn().code)
	w.ok("doctor")
	w.requireNoLeak()
}

func TestASandboxsFullDiskIsNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.smallDisk("sandboxes")
	w.start().create("web")
	w.plant("web", "A")
	const full = "the sandbox's disk is full"
	require.Contains(t, w.exits(1, "prompt", "web", "!cat /dev/zero > filling; seq 10000").stderr, full)
	require.Contains(t, w.exits(1, "prompt", "web", "Hello.").stderr, full)
	w.sh("web", "cat /dev/zero >> filling; true")
	require.Contains(t, w.exits(1, "restart", "web").stderr, "disk is full")

	filling := filepath.Join(w.processes().Dir, "volumes", w.status("web").Volumes[0], "data", "project", "filling")
	require.NoError(t, os.Remove(filling))
	w.ok("restart", "web")
	require.Equal(t, "I remember A.", w.prompt("web", askCodeword).Reply)
}
