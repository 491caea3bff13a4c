package testsuite_test

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/respawn/respawn/internal/testenv"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// crashing kills the worker once before and once after every activity that a workflow runs.
type crashing struct {
	*hooked
	mu   sync.Mutex
	seen map[string]bool
	// hit has the activities at which the worker was killed.
	hit map[string]bool
}

func (c *crashing) decide(p point) verdict {
	c.mu.Lock()
	key := p.WorkflowID + " " + p.String()
	fresh := !c.seen[key] && p.Activity != "CheckHost" // it runs because of a crash, so each would bring another
	c.seen[key], c.hit[p.Activity] = true, true
	c.mu.Unlock()
	if fresh {
		c.crashAt(p)
	}
	return goOn
}

// through runs a command while the worker is killed at every point, and until all that it set off has ended.
func (c *crashing) through(code int, args ...string) result {
	c.Helper()
	c.on(c.decide)
	defer c.on(nil)
	r := c.exits(code, args...)
	testenv.Eventually(c, "only entities are running", func() bool {
		return len(c.histories("ExecutionStatus = 'Running' AND WorkflowType != 'Sandbox'")) == 0
	})
	c.hooked.mu.Lock() // the last replacement is up
	defer c.hooked.mu.Unlock()
	return r
}

func TestEveryWorkflowSurvivesAKillBeforeAndAfterEachActivity(t *testing.T) {
	t.Parallel()
	for name, scenario := range map[string]struct {
		activities string
		run        func(*crashing)
	}{
		"create, set and rm": {"AdoptFiles PickHost Clone RemoveStrays Erase", func(c *crashing) {
			c.through(0, c.creating("new", c.script(counting))...)
			require.Equal(c, 1, c.setupRuns("new"))
			c.through(0, "set", "new", "--model", "large")
			require.True(c, c.status("new").SettingsPending)
			id := c.status("new").ID
			c.through(0, "rm", "new", "--yes")
			require.NoDirExists(c, filepath.Join(c.home, "bucket", "sandboxes", id))
			c.through(2, c.creating("new", "--network", "absent")...)
			c.create("new")
		}},
		"restart and its undo": {"Inspect Prepare Quiesce TakeCheckpoint StopContainer StartContainer RunSetup LoadSession Commit", func(c *crashing) {
			c.through(0, "restart", "web")
			require.Equal(c, 2, c.setupRuns("web"))
			c.ok("set", "web", "-e", "BREAK=1")
			c.through(1, "restart", "web")
			require.Equal(c, 4, c.setupRuns("web"))
		}},
		"reset and its undo": {"CreateContainer RemoveResources", func(c *crashing) {
			c.through(0, "reset", "web", "--yes", "--keep-workspace")
			c.ok("set", "web", "-e", "BREAK=1")
			c.through(1, "reset", "web", "--yes")
			require.Equal(c, 2, c.status("web").Generation)
		}},
		"pause, stop, recycle and resume": {"PauseContainer ThawContainer RestoreWorkspace RestoreSession", func(c *crashing) {
			for _, step := range [][2]string{{"pause", "paused"}, {"resume", "running"}, {"stop", "stopped"}, {"recycle", "recycled"}, {"resume", "running"}} {
				require.Equal(c, "web is "+step[1], c.through(0, step[0], "web").stdout)
			}
		}},
		"checkpoint, restore and its undo": {"VerifyCheckpoint OverwriteWorkspace", func(c *crashing) {
			good := parse[starter.Outcome](c.world, c.through(0, "checkpoint", "web", "--json")).Checkpoint.ID
			c.sh("web", "echo spoilt > notes; touch broken")
			bad := c.operate("checkpoint", "web").Checkpoint.ID
			c.through(0, "restore", "web", "--yes", "--checkpoint", good)
			c.through(1, "restore", "web", "--yes", "--checkpoint", bad)
		}},
		"turns": {"AttachAgent SendPrompt CheckpointTurn SteerTurn EndTurn WriteSummary ForgetSession", func(c *crashing) {
			require.Equal(c, "1", c.through(0, "prompt", "web", "!echo x >> asked; grep -c x asked").stdout)
			c.through(0, "fork", "web", "web/short", "--summary")
			c.through(0, "rm", "web/short", "--yes")
			turn := c.liveTurn("web", "a")
			c.on(c.decide)
			c.ok("steer", "web", "once")
			c.through(0, "cancel", "web")
			require.Equal(c, sandbox.Cancelled, parse[starter.Reply](c.world, turn()).StopReason)
			require.Equal(c, 1, strings.Count(c.ok("log", "web").stdout, "(steered) once"))
		}},
		"new, fork and archive": {"LoadSource WriteFork CopyWorkspace SnapshotSystem", func(c *crashing) {
			c.through(0, "new", "web/empty")
			c.through(0, "fork", "web", "copy", "--with-system")
			c.requireRecall("copy", sandbox.Native, "PELICAN")
			require.Len(c, c.status("web").Conversations, 2)
			require.Equal(c, "copy is archived", c.through(0, "archive", "copy", "--yes").stdout)
		}},
		"sweep, drain and repair": {"SweepBucket SweepHost Request TidyBucket CloseHost Glance", func(c *crashing) {
			c.on(c.decide)
			sweep, err := c.cluster.ExecuteWorkflow(c.Context(), client.StartWorkflowOptions{TaskQueue: "respawn"}, "Sweep")
			require.NoError(c, err)
			require.NoError(c, sweep.Get(c.Context(), nil))
			c.through(0, "drain", "local", "--undo")
			c.on(once("Stop", at("after Stopping"), func(p point) verdict {
				c.on(c.decide)
				assert.NoError(c, c.cluster.TerminateWorkflow(context.Background(), p.WorkflowID, "", "by an operator"))
				return goOn
			}))
			c.exits(1, "stop", "web")
			c.through(0, "resume", "web")
			require.Equal(c, 2, c.setupRuns("web"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := &crashing{hooked: withHooks(t, testenv.Docker(t)), seen: map[string]bool{}, hit: map[string]bool{}}
			c.create("web", c.script("test ! -e broken || exit\n"+counting))
			c.prompt("web", "The codeword is PELICAN.\n!echo draft > notes")
			scenario.run(c)
			require.Subset(t, slices.Collect(maps.Keys(c.hit)), strings.Fields(scenario.activities))
			t.Logf("killed the worker at %d points", len(c.seen))
			require.Equal(t, "draft", c.sh("web", "cat notes"))
			c.requireRecall("web", sandbox.Native, "PELICAN")
			c.requireNoLeak()
		})
	}
}

func TestATurnAndASetupGoOnThroughAKillOfEverything(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	box := w.create("web", w.script("echo before; if test -e slow; then "+gated("setup")+"; fi"))
	inside := func(line string) string {
		return w.engine.Run(t, "exec", "--workdir", sandbox.ProjectDir, box.ContainerID, "sh", "-c", line)
	}

	turn := w.background("prompt", "web", "!echo one\n!"+gated("a")+"\n!touch finished")
	w.awaitFile("web", "a.started")
	w.dev.end(syscall.SIGKILL)
	inside("touch a.go; until [ -e finished ]; do sleep 0.05; done")
	w.start()
	require.Equal(t, "one\npassed a", turn().stdout, turn().stderr)
	require.Equal(t, 1, strings.Count(turn().stderr, "● echo one"))
	require.Equal(t, "x", inside("cat a.started"))
	require.Len(t, w.turns("web")[0].Events, 6)

	inside("touch slow")
	restart := w.background("restart", "web")
	w.awaitStep("web", "Running setup")
	inside("until [ -e setup.started ]; do sleep 0.05; done")
	w.dev.end(syscall.SIGKILL)
	w.start()
	inside("touch setup.go")
	require.Zero(t, restart().code, restart().stderr)
	require.Equal(t, "x", inside("cat setup.started"))
	require.Equal(t, "before\npassed setup", w.ok("log", "web", "--setup").stdout)
}

func TestSIGTERMLeavesSandboxesAndTurnsRunning(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	box := w.create("web")
	started := w.engine.Run(t, "inspect", "--format", "{{.State.StartedAt}}", box.ContainerID)
	patient := w.env
	w.env = append(slices.Clone(patient), "RESPAWN_PATIENCE=")
	turn := w.liveTurn("web", "a", "--request-id", "p")
	w.env = patient
	w.dev.end(syscall.SIGTERM)
	require.Zero(t, w.dev.cmd.ProcessState.ExitCode())
	require.Equal(t, 5, turn().code)
	require.Contains(t, turn().stderr, "--request-id p")

	w.start().sh("web", "touch a.go")
	require.Equal(t, "passed a", w.ok("prompt", "web", "!"+gated("a"), "--request-id", "p").stdout)
	require.Equal(t, started, w.engine.Run(t, "inspect", "--format", "{{.State.StartedAt}}", box.ContainerID))
}

func TestTheBucketAloneIsEnough(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	w.create("web")
	w.create("idle", "--idle-archive", "1h")
	w.prompt("web", "The codeword is PELICAN.\n!echo draft > notes")
	w.ok("set", "idle", "--idle-archive", "5s")
	w.dev.end(syscall.SIGKILL)
	w.removeAll()
	entries, err := os.ReadDir(w.home)
	require.NoError(t, err)
	for _, entry := range entries {
		if entry.Name() != "bucket" {
			require.NoError(t, os.RemoveAll(filepath.Join(w.home, entry.Name())))
		}
	}

	w.start()
	require.Equal(t, sandbox.Recycled, asJSON[[]sandbox.Sandbox](w, "ls")[1].State)
	require.Len(t, w.turns("web"), 1)
	require.Equal(t, sandbox.Native, w.operate("resume", "web").Conversations[0].Memory)
	w.requireRecall("web", sandbox.Native, "PELICAN")
	require.Equal(t, "draft", w.sh("web", "cat notes"))
	w.awaitState("idle", sandbox.Archived)
}
