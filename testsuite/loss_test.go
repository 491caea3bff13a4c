package testsuite_test

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
)

// Promise 1: nothing is destroyed on a guess, and a checkpoint misses no write.

func TestAFolderOfTheBucketThatCannotBeReadCostsNothing(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{
		"names", "sandboxes/*/records", "sandboxes/*/checkpoints", "sandboxes/*/conversations", "sandboxes",
	} {
		t.Run(path.Base(pattern), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			w.obeyModes()
			box := w.start().create("web")
			w.plant("web", "A")
			w.dev.end(syscall.SIGTERM)
			longAgo := time.Now().Add(-48 * time.Hour)
			w.walk("bucket", func(path string, _ []byte) { require.NoError(t, os.Chtimes(path, longAgo, longAgo)) })
			folders, _ := filepath.Glob(filepath.Join(w.home, "bucket", pattern))
			require.NoError(t, os.Chmod(folders[0], 0))

			w.start("--sweep-every", "1s")
			testenv.Eventually(t, "a sweep has met the folder", func() bool {
				const completedSweeps = "WorkflowType = 'Sweep' AND ExecutionStatus = 'Completed'"
				return strings.Count(w.logs(), "permission denied") > 3 || len(w.histories(completedSweeps)) > 3
			})
			require.NoError(t, os.Chmod(folders[0], 0o700))
			require.Contains(t, w.logs(), "permission denied")
			require.Equal(t, box.ContainerID, w.status("web").ContainerID)
			w.destroy("web")
			w.requireRecall("web", sandbox.Native, "A")
			require.Equal(t, "a", w.sh("web", "cat turn"))
		})
	}
}

func TestVolumesOutlastOneSweepThatFindsNoRecord(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	w.sh("web", "echo unsaved > notes")
	folder := filepath.Join(w.home, "bucket", "sandboxes")
	require.NoError(t, os.Rename(folder, folder+".away"))
	require.NoError(t, w.sweep().Get(t.Context(), nil))
	require.NoError(t, os.Rename(folder+".away", folder))
	require.Equal(t, "unsaved", w.sh("web", "cat notes"))

	w.dev.end(syscall.SIGTERM)
	require.NoError(t, os.RemoveAll(folder))
	w.start("--sweep-every", "1s").requireNoLeak()
}

func TestAHostThatCannotWriteItsRecordIsNotLost(t *testing.T) {
	t.Parallel()
	cluster := newWorld(t, "").start("--no-worker")
	a := cluster.join("a", "", "--host-timeout", "5s")
	a.create("web")
	b := cluster.join("b", "", "--host-timeout", "5s")
	a.dev.limitFiles("0")
	testenv.Eventually(t, "host a has been silent for longer than its timeout", func() bool {
		return time.Since(asJSON[[]sandbox.Host](b, "hosts")[0].SeenAt) > 7*time.Second
	})
	require.NotEqual(t, sandbox.HostLost, asJSON[[]sandbox.Host](b, "hosts")[0].State)
	b.dev.limitFiles("0")
	a.sh("web", "echo unsaved > notes")
	require.Equal(t, sandbox.Running, b.status("web").State)
	require.Equal(t, "unsaved", b.sh("web", "cat notes"), "the other worker passes a command on")
	b.ok("cp", "web:notes", "notes")
	require.Equal(t, "unsaved", b.file("notes"), "a copy is of the live workspace, not of a checkpoint")

	b.ok("restart", "web", "--detach", "--request-id", "late")
	b.dev.limitFiles("unlimited")
	a.dev.limitFiles("unlimited")
	require.Equal(t, "a", b.operate("restart", "web", "--request-id", "late").Host)
	require.Equal(t, "unsaved", b.sh("web", "cat notes"))
}

func TestAWriteThroughAMappingIsCheckpointed(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	for _, image := range []testenv.Image{testenv.Base, testenv.User} {
		name := string(image)
		w.create(name, "--image", w.engine.Image(t, image))
		w.ok("cp", standin(), name+":/tmp/standin")
		w.prompt(name, "!/tmp/standin map mapped /tmp/go >/dev/null 2>&1 &\n"+
			"!until grep -q old mapped; do sleep 0.05; done; sleep 0.1")
		w.prompt(name, "!touch /tmp/go; until grep -q NEW mapped; do sleep 0.05; done")
		w.ok("recycle", name)
		require.Equal(t, "NEW", w.sh(name, "head -c 3 mapped"), name)
	}
}

// It runs alone, since other tests would take the processor from the last pass.
func TestACheckpointOfADatabaseThatIsBeingWrittenIsOneInstant(t *testing.T) {
	w, database := onProcesses(t), build("database")
	w.create("web")
	w.sh("web", database+" fill")
	w.prompt("web", "!"+database+" churn >/dev/null 2>&1 &\n!"+until("churning"))
	exact := 0
	for turn := 2; exact < 6; turn++ {
		require.Less(t, turn, 30, "hardly a checkpoint is exact")
		// On a busy machine the last pass may take too long. Then it must say so.
		if reply := w.prompt("web", "Go on."); !strings.Contains(strings.Join(reply.Notices, " "), "inexact") {
			exact++
			w.ok("fork", "web", "copy")
			require.Equal(t, "ok", w.sh("copy", database+" check"), "turn %d", turn)
			w.ok("rm", "copy", "--yes")
		}
	}
	w.sh("web", "rm churning; "+until("churning")) // the writer was let go on
}

func TestACheckpointThatCannotHoldTheWriterStillSaysSo(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	id := w.create("web").Volumes[0]
	// This writer is not one of the sandbox's processes.
	file, err := os.Create(filepath.Join(w.processes().Dir, "volumes", id, "data", "project", "busy"))
	require.NoError(t, err)
	go func() {
		for n := 0; ; n++ {
			if _, err := file.WriteAt(fmt.Appendf(nil, "%20d", n), 20<<20); err != nil {
				return
			}
			time.Sleep(time.Millisecond)
		}
	}()
	testenv.Eventually(t, "a checkpoint is inexact", func() bool {
		taken := w.operate("checkpoint", "web")
		return taken.Checkpoint.Inexact && strings.Contains(taken.Notices[0], "is inexact")
	})
	require.Contains(t, w.ok("checkpoints", "web").stdout, "(inexact)")
	require.NoError(t, file.Close())
	testenv.Eventually(t, "a checkpoint is exact", func() bool {
		return !w.operate("checkpoint", "web").Checkpoint.Inexact
	})
}

func TestPeriodicCheckpointsGoOnWhileACommandPutsOffTheIdlePolicy(t *testing.T) {
	t.Parallel()
	w := onProcesses(t, "--checkpoint-every", "3s")
	w.create("web", "--idle-pause", "1s")
	writing := w.background("exec", "web", "--", "sh", "-c", "while echo x >> notes; do sleep 0.1; done")
	testenv.Eventually(t, "there are three periodic checkpoints", func() bool { return len(w.checkpoints("web")) >= 3 })
	w.ok("set", "web", "--idle-pause", "1h")
	w.destroy("web")
	writing()

	rebuilt := w.ok("exec", "web", "--", "head", "-n", "1", "notes")
	require.Equal(t, "x", rebuilt.stdout)
	require.Contains(t, rebuilt.stderr, "volume was lost, and with it any change after checkpoint")
}

func TestEveryCommandThatRebuildsASandboxSaysWhatWasLost(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	w.ok("checkpoint", "web")
	w.destroy("web")
	require.Contains(t, w.ok("cp", w.write("sent", ""), "web:").stderr, "volume was lost")
	w.destroy("web")
	require.Contains(t, w.api(200, "POST /sandboxes/web/exec", `{"command": ["true"]}`), "volume was lost")
	w.ok("recycle", "web")
	require.NotContains(t, w.ok("exec", "web", "--", "true").stderr, "volume was lost")
}

func TestAVolumeThatHasLostItsMarkerIsStillCheckpointed(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	volume := w.create("web").Volumes[0]
	w.sh("web", "echo unsaved > notes")
	require.NoError(t, w.processes().Stop(t.Context(), w.status("web").ContainerID))
	require.NoError(t, os.Remove(filepath.Join(w.processes().Dir, "volumes", volume, "data", ".respawn-volume")))
	w.ok("recycle", "web")
	require.Equal(t, "unsaved", w.sh("web", "cat notes"))
}
