package testsuite_test

import (
	"context"
	"fmt"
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
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"

	"github.com/respawn/respawn/activities"
	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// crashing kills the worker once before and once after every step of each kind of workflow. So a second run of a
// workflow meets kills only where it goes another way, as in its undo.
type crashing struct {
	*hooked
	answersFor []string

	mu   sync.Mutex
	seen map[string]bool
	// hit has the activities at which the worker was killed.
	hit map[string]bool
}

// killsOnlyAfter halves the matrix, for CI. It keeps the kills after an effect, which make the activity run twice.
var killsOnlyAfter = os.Getenv("RESPAWN_TEST_KILLS_ONLY_AFTER") != ""

func (c *crashing) decide(p point) verdict {
	key := p.Workflow + " " + p.String()
	if p.Activity == "CheckHost" || p.Activity == "Glance" { // these also follow a crash, so each would bring another
		if !slices.Contains(c.answersFor, p.Activity) {
			return goOn
		}
		key = fmt.Sprint(p.Activity, p.After)
	}
	c.mu.Lock()
	fresh := !c.seen[key]
	c.seen[key], c.hit[p.Activity] = true, true
	c.mu.Unlock()
	if fresh && (p.After || !killsOnlyAfter) {
		c.crashAt(p)
	}
	return goOn
}

// during kills the worker at every point while work runs, and until all that it set off has ended.
func (c *crashing) during(work func()) {
	c.Helper()
	c.on(c.decide)
	defer c.on(nil)
	work()
	testenv.Eventually(c, "only entities are running", func() bool {
		return len(c.histories("ExecutionStatus = 'Running' AND WorkflowType != 'Sandbox'")) == 0
	})
	c.hooked.mu.Lock() // the last replacement is up
	defer c.hooked.mu.Unlock()
}

// atOwnSteps is [crashing.through] with kills only where a step has one of some activities, or is the workflow's own.
// It is for a workflow that is made of others, which have scenarios of their own.
func (c *crashing) atOwnSteps(workflow, activities string, args ...string) result {
	c.Helper()
	c.on(func(p point) verdict {
		// A sibling goes through each kill too, in the middle of whatever step it is at.
		isSiblings := strings.HasSuffix(p.label(), "-try2")
		if !isSiblings && (p.Workflow == workflow || slices.Contains(strings.Fields(activities), p.Activity)) {
			return c.decide(p)
		}
		return goOn
	})
	defer c.on(nil)
	return c.ok(args...)
}

// through runs a command that must end with a code for all the kills.
func (c *crashing) through(code int, args ...string) (r result) {
	c.Helper()
	c.during(func() { r = c.exits(code, args...) })
	return r
}

// crashMatrix has scenarios, each with the activities that it answers for.
var crashMatrix = map[string]struct {
	activities string
	run        func(*crashing)
}{
	"create, sync, set and rm": {
		activities: "AdoptFiles PickHost Clone WriteSync RecordSync RemoveStrays Erase",
		run: func(c *crashing) {
			p := c.withGitUser().newProject(c.T, "new", "repo app")
			c.through(0, c.creating("new", "--repo", p.dir, c.script(counting))...)
			require.Equal(c, 1, c.setupRuns("new"))
			p.apply()
			p.local("echo mine >> a; save Mine")
			c.through(0, "sync", "new", "--dir", p.dir)
			require.Equal(c, "12\nmine\nMine\nStart", p.remote("tail -2 a; git log --format=%s"))
			p.local("echo later >> a")
			require.Empty(c, p.apply(), "the base has moved, or the two ends of the file would conflict")
			p.local("git checkout -q a")
			require.Empty(c, p.sync())
			c.through(0, "set", "new", "--model", "large")
			require.True(c, c.status("new").SettingsPending)
			id := c.status("new").ID
			c.through(0, "rm", "new", "--yes")
			require.NoDirExists(c, filepath.Join(c.home, "bucket", "sandboxes", id))
			c.through(2, c.creating("new", "--network", "absent")...)
			c.create("new")
		},
	},
	"restart and its undo": {
		activities: "Load Save Inspect Prepare Quiesce TakeCheckpoint " +
			"StopContainer StartContainer RunSetup LoadSession Commit",
		run: func(c *crashing) {
			c.through(0, "restart", "web")
			require.Equal(c, 2, c.setupRuns("web"))
			c.ok("set", "web", "-e", "BREAK=1")
			c.through(1, "restart", "web")
			require.Equal(c, 4, c.setupRuns("web"))
		},
	},
	"reset and its undo": {
		activities: "CreateContainer RemoveResources",
		run: func(c *crashing) {
			c.through(0, "reset", "web", "--yes", "--keep-workspace")
			c.ok("set", "web", "-e", "BREAK=1")
			c.through(1, "reset", "web", "--yes")
			require.Equal(c, 2, c.status("web").Generation)
		},
	},
	"pause, stop, recycle and resume": {
		activities: "PauseContainer ThawContainer RestoreWorkspace RestoreSession",
		run: func(c *crashing) {
			for _, step := range [][2]string{
				{"pause", "paused"},
				{"resume", "running"},
				{"stop", "stopped"},
				{"recycle", "recycled"},
				{"resume", "running"},
			} {
				require.Equal(c, "web is "+step[1], c.through(0, step[0], "web").stdout)
			}
		},
	},
	"checkpoint, restore and its undo": {
		activities: "VerifyCheckpoint OverwriteWorkspace",
		run: func(c *crashing) {
			good := parse[starter.Outcome](c.world, c.through(0, "checkpoint", "web", "--json")).Checkpoint.ID
			c.sh("web", "echo spoilt > notes; touch broken")
			bad := c.operate("checkpoint", "web").Checkpoint.ID
			c.through(0, "restore", "web", "--yes", "--checkpoint", good)
			c.through(1, "restore", "web", "--yes", "--checkpoint", bad)
		},
	},
	// The other steps of a rewind are those of a restore, so it is killed only at its own.
	"rewind": {
		activities: "PlanRewind",
		run: func(c *crashing) {
			c.prompt("web", "The codeword is WALRUS.\n!echo spoilt > notes")
			c.on(func(p point) verdict {
				if p.Workflow == "Rewind" && slices.Contains([]string{"PlanRewind", "Save", "Commit"}, p.Activity) {
					return c.decide(p)
				}
				return goOn
			})
			c.ok("rewind", "web")
			c.on(nil)
			require.Len(c, c.status("web").Conversations, 2)
			require.Len(c, c.turns("web/main-dropped-1"), 2)
		},
	},
	"try and adopt": {
		activities: "PlanTry WritePrompt MeasureWork RunCheck PlanAdoption CopyAdoptedFiles",
		run: func(c *crashing) {
			r := c.atOwnSteps("Try", "RunCheck", "try", "web", "-n", "2", "--json",
				"!echo x >> asked", "--check", "echo x >> checked; cat asked checked")
			for _, attempt := range parse[starter.Tried](c.world, r).Attempts {
				require.Equal(c, []any{true, 1, "x\nx\n"}, []any{attempt.Passed, attempt.Turns, attempt.CheckOutput})
			}
			c.atOwnSteps("", "PlanAdoption CopyAdoptedFiles Request", "adopt", "web", "web-try1")
			require.Equal(c, "x", c.sh("web", "cat asked"))
			require.Equal(c, []string{"web running"}, c.states())
		},
	},
	"bisect and its abort": {
		activities: "PlanBisect FindTrial CancelTrial",
		run: func(c *crashing) {
			r := c.atOwnSteps("Bisect", "", "bisect", "web", "--json", "--", "test", "!", "-e", "notes")
			require.Equal(c, 1, *parse[starter.Bisected](c.world, r).FirstBadTurn)
			c.ok("bisect", "web", "--detach", "--request-id", "unwanted", "--", "sleep", "600")
			testenv.Eventually(c, "it has a sandbox", func() bool { return len(c.states()) == 2 })
			c.atOwnSteps("Bisect", "FindTrial CancelTrial", "abort", "web", "unwanted")
			require.Equal(c, []string{"web running"}, c.states())
		},
	},
	"run": {
		activities: "FindRun SaveRun",
		run: func(c *crashing) {
			r := c.atOwnSteps("Run", "SendPrompt", "run", "!echo x >> asked", "--agent", "scripted", "--image", c.image)
			require.True(c, strings.HasSuffix(r.stdout, "@@ -0,0 +1 @@\n+x"), r.stdout)
			require.Equal(c, []string{"web running"}, c.states())
		},
	},
	"a new allowlist": {
		activities: "CheckEgress ApplyEgress",
		run: func(c *crashing) {
			c.create("gated", "--gateway")
			c.through(0, "set", "gated", "--allow", "127.0.0.2:1")
			c.sh("gated", "curl -s http://127.0.0.2:1/ http://127.0.0.3:1/")
			record := parse[[]sandbox.Connection](c.world, c.ok("egress", "gated", "--json"))
			require.Len(c, record, 2)
			require.True(c, record[0].Allowed)
			require.False(c, record[1].Allowed)
		},
	},
	"turns": {
		activities: "AttachAgent SendPrompt CheckpointTurn SteerTurn EndTurn WriteSummary ForgetSession",
		run: func(c *crashing) {
			require.Equal(c, "1", c.through(0, "prompt", "web", "!echo x >> asked; grep -c x asked").stdout)
			c.through(0, "fork", "web", "web/short", "--summary")
			c.through(0, "rm", "web/short", "--yes")
			turn := c.liveTurn("web", "a")
			c.on(c.decide)
			c.ok("steer", "web", "once")
			c.through(0, "cancel", "web")
			require.Equal(c, sandbox.Cancelled, parse[starter.Reply](c.world, turn()).StopReason)
			require.Equal(c, 1, strings.Count(c.ok("log", "web").stdout, "(steered) once"))
		},
	},
	"new, fork and archive": {
		activities: "LoadSource WriteFork CopyWorkspace SnapshotSystem WriteImport",
		run: func(c *crashing) {
			c.through(0, "new", "web/empty")
			c.through(0, "import", "web/empty", c.sessionFile())
			require.Len(c, c.turns("web/empty"), 1)
			c.through(0, "fork", "web", "copy", "--with-system")
			c.requireRecall("copy", sandbox.Native, "PELICAN")
			require.Len(c, c.status("web").Conversations, 2)
			require.Equal(c, "copy is archived", c.through(0, "archive", "copy", "--yes").stdout)
		},
	},
	"a quota and grants": {
		activities: "ReadQuota CheckGrants",
		run: func(c *crashing) {
			// The image is refused after the quota has been read, so no container is made.
			own := c.env
			c.env = append(slices.Clip(own), "RESPAWN_TOKEN="+c.ok("token", "create", "alice", "--max-sandboxes", "1").stdout)
			c.through(2, "create", "hers", "--agent", "scripted", "--image", "NO IMAGE")
			c.create("hers")
			c.env = own
			c.through(2, "set", "hers", "--secret", "NOT_GRANTED")
		},
	},
	"sweep, drain and repair": {
		activities: "SweepBucket SweepHost Request TidyBucket CloseHost Glance RecordsOutcomes",
		run: func(c *crashing) {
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
		},
	},
	"an idle pause and a terminated turn": {
		activities: "CloseIfIdle",
		run: func(c *crashing) {
			turn := c.liveTurn("web", "a", "--request-id", "doomed")
			container := c.operate("set", "web", "--idle-pause", "1s").ContainerID
			c.during(func() {
				require.NoError(c, c.cluster.TerminateWorkflow(c.Context(), "respawn/web/doomed", "", "by an operator"))
				testenv.Eventually(c, "the container is paused", func() bool {
					return c.engine.Run(c, "inspect", "--format", "{{.State.Status}}", container) == "paused"
				})
			})
			require.Equal(c, 1, turn().code)
			require.Equal(c, sandbox.Paused, c.status("web").State)
			require.Equal(c, sandbox.Interrupted, c.turns("web")[1].StopReason)
			c.ok("set", "web", "--idle-pause", "1h")
		},
	},
	"a turn that is overdue while it is paused": {
		activities: "ProbeGuest",
		run: func(c *crashing) {
			c.ok("set", "web", "--turn-timeout", "30s", "--restart")
			turn := c.liveTurn("web", "a")
			c.ok("pause", "web")
			c.on(c.decide)
			testenv.Eventually(c, "the guest has been checked on", func() bool {
				c.mu.Lock()
				defer c.mu.Unlock()
				return slices.ContainsFunc(slices.Collect(maps.Keys(c.seen)), func(key string) bool {
					return strings.HasSuffix(key, "after Checking on the guest")
				})
			})
			c.during(func() { c.sh("web", "touch a.go") })
			require.Zero(c, turn().code, turn().stderr)
			c.ok("set", "web", "--turn-timeout", "1h", "--restart")
		},
	},
	"a turn that the agent began, an abort and a terminal": {
		activities: "FindOwnTurn OpenTerminal",
		run: func(c *crashing) {
			c.prompt("web", "&"+until("go")+"; echo once")
			c.during(func() {
				c.sh("web", "touch go")
				testenv.Eventually(c, "the turn is recorded", func() bool {
					return len(c.histories("WorkflowType = 'AgentTurn' AND ExecutionStatus = 'Completed'")) > 0
				})
			})
			require.Equal(c, "The job has ended: once", c.awaitTurns("web", 3)[2].Reply)
			turn := c.liveTurn("web", "a", "--request-id", "unwanted")
			require.Equal(c, "Turn unwanted is aborted", c.through(0, "abort", "web", "unwanted").stdout)
			require.Equal(c, 1, turn().code)
			require.Len(c, c.turns("web"), 4)
			c.during(func() {
				_, err := c.client().OpenTerminal(c.Context(), sandbox.Ref{Sandbox: "web"})
				require.NoError(c, err)
			})
			c.attachScripted("web").detach()
		},
	},
	"an install that is made, and then run in place": {
		activities: "FindInstall BuildInstall StoreInstall InstallInPlace",
		run: func(c *crashing) {
			c.through(0, c.creating("app", "--repo", c.installing("app", stamping+"echo ran >> node_modules/runs"))...)
			require.Len(c, c.installObjects("install.json"), 1)
			require.Len(c, c.keptInstalls(), 1)
			shared := c.stamp("app")
			c.sh("app", "echo two > package-lock.json")
			c.through(0, "restart", "app")
			require.NotEqual(c, shared, c.stamp("app"))
			require.Equal(c, "ran\nran", c.sh("app", "cat node_modules/runs"))
		},
	},
	"an install that is waited for, without overlays": {
		activities: "AwaitInstall",
		run: func(c *crashing) {
			c.noOverlays.Store(true)
			c.replaceWorker()
			repo := c.installing("app", stamping+until("/tmp/go"))
			first := c.background(c.creating("first", "--repo", repo)...)
			c.awaitStep("first", "Running install.sh")
			c.on(func(p point) verdict {
				if !strings.HasPrefix(p.WorkflowID, "respawn/second/") {
					return goOn
				}
				return c.decide(p)
			})
			second := c.background(c.creating("second", "--repo", repo)...)
			c.awaitStep("second", "Waiting for another sandbox's install")
			builder := c.engine.Run(c, "ps", "--quiet", "--filter", c.mine(), "--filter", "name=-install$")
			c.engine.Run(c, "exec", builder, "touch", "/tmp/go")
			require.Zero(c, first().code, first().stderr)
			require.Zero(c, second().code, second().stderr)
			c.on(nil)
			require.Equal(c, c.stamp("first"), c.stamp("second"))
			require.Empty(c, c.keptInstalls())
		},
	},
	"a lost host, and its drain": {
		activities: "ListTenants CheckHost",
		run: func(c *crashing) {
			other := c.join("other", testenv.PrivateEngine(c, "matrix"), "--host-timeout", "1m")
			c.ok("drain", "local")
			require.Equal(c, "other", c.status("web").Host)
			c.ok("drain", "local", "--undo")
			other.dev.end(syscall.SIGKILL)
			c.through(0, "restart", "web")
			require.Equal(c, "local", c.status("web").Host)
			c.through(0, "drain", "other")
		},
	},
}

// activityNames collects the names under which activities are registered.
type activityNames []string

func (n *activityNames) RegisterActivityWithOptions(_ any, options activity.RegisterOptions) {
	*n = append(*n, options.Name)
}

func TestTheCrashMatrixAnswersForEveryActivity(t *testing.T) {
	t.Parallel()
	var listed []string
	for _, scenario := range crashMatrix {
		listed = append(listed, strings.Fields(scenario.activities)...)
	}
	var all activityNames
	activities.Register(&all, nil)
	require.ElementsMatch(t, all, listed)
}

func TestEveryWorkflowSurvivesAKillBeforeAndAfterEachActivity(t *testing.T) {
	t.Parallel()
	for name, scenario := range crashMatrix {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := &crashing{
				hooked:     withHooks(t, testenv.Docker(t)),
				answersFor: strings.Fields(scenario.activities),
				seen:       map[string]bool{},
				hit:        map[string]bool{},
			}
			c.create("web", c.script("test ! -e broken || exit\n"+counting))
			c.prompt("web", "The codeword is PELICAN.\n!echo draft > notes")
			scenario.run(c)
			require.Subset(t, slices.Collect(maps.Keys(c.hit)), c.answersFor)
			t.Logf("met %d points", len(c.seen))
			require.Equal(t, "draft", c.sh("web", "cat notes"))
			c.requireRecall("web", sandbox.Native, "PELICAN")
			c.requireNoLeak()
		})
	}
}
