package testsuite_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	temporalworker "go.temporal.io/sdk/worker"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
	"github.com/respawn/respawn/workflows"
)

var (
	record      = flag.Bool("record", false, "save the histories and the bucket fixture that testdata lacks")
	recordUnder = flag.String("record-under", "2", "the folder of testdata/histories for the next release's")
)

func replay(whole *history.History) error {
	replayer := temporalworker.NewWorkflowReplayer()
	workflows.Register(replayer)
	return replayer.ReplayWorkflowHistory(log.NewStructuredLogger(slog.New(slog.DiscardHandler)), whole)
}

func recorded(t *testing.T, path string) *history.History {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	whole, err := client.HistoryFromJSON(bytes.NewReader(text), client.HistoryJSONOptions{})
	require.NoError(t, err)
	return whole
}

// registered collects the names of workflows.
type registered []string

func (r *registered) RegisterWorkflow(workflow any) {
	*r = append(*r, strings.TrimPrefix(filepath.Ext(runtime.FuncForPC(reflect.ValueOf(workflow).Pointer()).Name()), "."))
}

func TestRecordedHistoriesReplay(t *testing.T) {
	t.Parallel()
	first, err := filepath.Glob("testdata/histories/*.json")
	require.NoError(t, err)
	later, err := filepath.Glob("testdata/histories/*/*.json")
	require.NoError(t, err)
	var covered, all registered
	for _, path := range slices.Concat(first, later) {
		whole := recorded(t, path)
		assert.NoError(t, replay(whole), path)
		started := whole.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes()
		covered = append(covered, started.GetWorkflowType().GetName())
	}
	workflows.Register(&all)
	require.Subset(t, covered, all, "every workflow needs a history: make histories")
}

func TestReplayNoticesTwoStepsSwapped(t *testing.T) {
	t.Parallel()
	whole := recorded(t, "testdata/histories/Restart-plain.json")
	var steps []*history.ActivityTaskScheduledEventAttributes
	for _, event := range whole.GetEvents() {
		step := event.GetActivityTaskScheduledEventAttributes()
		if strings.HasSuffix(step.GetActivityType().GetName(), "Container") {
			steps = append(steps, step)
		}
	}
	steps[0].ActivityType, steps[1].ActivityType = steps[1].GetActivityType(), steps[0].GetActivityType()
	require.ErrorContains(t, replay(whole), "nondeterministic")
}

// TestRecordHistories runs every workflow for real, on its compensated and fallback paths too, and
// replays what that leaves.
func TestRecordHistories(t *testing.T) {
	t.Parallel()
	h := withHooks(t, testenv.Docker(t))
	h.tellEveryStory()
	h.keepHistories("", "")
}

// TestRecordHistoriesOfLongWaits does the same for an entity that continues as new, periodic
// checkpoints, an entity that is cancelled and a host that times out. It uses no hooks, so it can
// record the release too.
func TestRecordHistoriesOfLongWaits(t *testing.T) {
	t.Parallel()
	cluster := newWorld(t, "").start("--no-worker")
	a := cluster.join("a", "", "--host-timeout", "10s", "--checkpoint-every", "1s")
	for _, name := range []string{"long", "lost", "cancelled"} {
		a.create(name)
	}
	require.NoError(t, cluster.temporal().CancelWorkflow(t.Context(), "respawn/cancelled", ""))
	for n := 0; len(cluster.histories("RespawnSandbox = 'long' AND ExecutionStatus = 'ContinuedAsNew'")) == 0; n++ {
		for i := range 20 {
			_, err := a.client().Set(t.Context(), "long", starter.Change{}, starter.RequestID(fmt.Sprint("many-", n, "-", i)))
			require.NoError(t, err)
		}
	}
	a.ok("rm", "long", "--yes")
	a.ok("rm", "cancelled", "--yes")

	b := cluster.join("b", "", "--checkpoint-every", "1h")
	turn := b.liveTurn("lost", "a", "--request-id", "host-lost")
	a.dev.end(syscall.SIGKILL)
	b.ok("restart", "lost", "--request-id", "host-lost+restart")
	require.Equal(t, 1, turn().code)
	b.ok("rm", "lost", "--yes")
	cluster.keepHistories("-long-waits", "WorkflowType != 'Set'")
}

func TestRecordHistoriesOfInstalls(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	create := func(id string, status int, name, script string) {
		const bodyFormat = `{"name": %q, "spec": {"agent": "scripted"}, "install_script": %q}`
		w.api(status, "POST /sandboxes", fmt.Sprintf(bodyFormat, name, script), "Idempotency-Key: "+id)
	}
	create("install-failed", 500, "bad", "false")
	script := until(filepath.Join(w.home, "go"))
	var creating sync.WaitGroup
	creating.Go(func() { create("install-ran", 200, "web", script) })
	w.awaitStep("web", "Running install.sh")
	creating.Go(func() { create("install-awaited", 200, "waiter", script) })
	w.awaitStep("waiter", "Waiting for another sandbox's install")
	w.write("go", "")
	creating.Wait()

	w.ok("reset", "web", "--yes", "--request-id", "install-cached")
	w.sh("web", "touch package.json")
	w.ok("restart", "web", "--request-id", "install-in-place")
	require.NoError(t, os.Remove(filepath.Join(w.home, "go")))
	reset := w.background("reset", "web", "--yes", "--no-cache", "--request-id", "install-cancelled")
	w.awaitStep("web", "Running install.sh")
	w.ok("abort", "web")
	require.Equal(t, 1, reset().code)
	for _, name := range []string{"bad", "web", "waiter"} {
		w.ok("rm", name, "--yes")
	}
	w.keepHistories("", "WorkflowType IN ('Create', 'Reset', 'Restart', 'InstallLock')")
}

func TestRecordHistoriesOfMoves(t *testing.T) {
	t.Parallel()
	h := withHooks(t, "")
	h.create("web")
	h.ok("stop", "web")
	h.on(once("RecycleResume", at("before Starting"), always(strand)))
	require.True(t, h.operate("resume", "web", "--request-id", "moved").Seeded)

	h.ok("set", "web", h.script("false"))
	h.on(once("Restart", at("before Starting"), always(strand)))
	require.True(t, h.fails(1, "restart", "web", "--request-id", "moved-compensated").Compensated)
	h.ok("rm", "web", "--yes")
	h.keepHistories("", "WorkflowType IN ('RecycleResume', 'Restart')")
}

func TestRecordHistoriesOfTrials(t *testing.T) {
	t.Parallel()
	h := withHooks(t, "")
	as := func(id string, code int, args ...string) {
		h.exits(code, slices.Insert(args, 1, "--request-id", id)...)
	}
	h.create("web")
	h.prompt("web", "!touch bug")
	const fixOnRetry = "test -e fixed || { echo '!touch fixed'; false; }"
	as("try-retried", 0, "try", "web", "hello", "-n", "2", "--check", fixOnRetry, "--retries", "1")
	h.on(once("Adopt", at("after Loading the conversation"), always(failFinal)))
	as("adopt-compensated", 1, "adopt", "web", "web-try1")
	as("adopt-plain", 0, "adopt", "web", "web-try1")
	as("try-keep-best", 0, "try", "web", "hello", "-n", "1", "--keep-best")
	as("bisect-plain", 0, "bisect", "web", "--", "test", "!", "-e", "bug")
	as("run-plain", 0, "run", "!touch new", "--agent", "scripted", "--check", "true")
	as("run-compensated", 1, "run", "hello", "--agent", "scripted", h.script("false"))
	as("try-cancelled", 0, "try", "web", "!sleep 600", "-n", "1", "--detach")
	testenv.Eventually(t, "the attempt is at work", func() bool {
		return strings.Contains(h.run("status", "web-try1", "--json").stdout, `"live": true`)
	})
	as("abort-trial", 0, "abort", "web", "try-cancelled")
	h.ok("rm", "web", "--yes")
	h.keepHistories("-trial", "WorkflowType IN ('Try', 'Adopt', 'Bisect', 'Run', 'Check', 'Abort', 'Fork')")
}

// keepHistories replays each history that a query finds. With -record it saves those that testdata
// lacks, named for their workflow, their request id and a suffix.
func (w *world) keepHistories(suffix, query string) {
	w.Helper()
	testenv.Eventually(w, "every workflow has ended", func() bool {
		return len(w.histories("ExecutionStatus = 'Running'")) == 0
	})
	machine, _ := os.Hostname()
	for id, whole := range w.histories(query) {
		first := whole.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes()
		last := whole.GetEvents()[len(whole.GetEvents())-1]
		if last.GetWorkflowExecutionTerminatedEventAttributes() != nil {
			continue
		}
		require.NoError(w, replay(whole), id)
		kind := first.GetWorkflowType().GetName()
		generatedID := regexp.MustCompile(`^((auto|part|tidy|drain-local|respawn-sweep)-.*|[0-9a-f]{32})`)
		request := generatedID.ReplaceAllString(path.Base(strings.Fields(id)[0]), "auto")
		if first.GetContinuedExecutionRunId() != "" {
			request += "-continued"
		}
		name := kind + "-" + strings.TrimPrefix(request, strings.ToLower(kind)+"-") + suffix
		file := filepath.Join("testdata", "histories", *recordUnder, name+".json")
		if _, err := os.Stat(file); err == nil || !*record || regexp.MustCompile(`^[a-z2-7]{16}`).MatchString(request) {
			continue // a recorded history is never replaced
		}
		text, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(whole)
		text = regexp.MustCompile(`(["@])`+regexp.QuoteMeta(machine)+`([@:])`).ReplaceAll(text, []byte("${1}host$2"))
		mkdirErr := os.MkdirAll(filepath.Dir(file), 0o755)
		writeErr := os.WriteFile(file, append(text, '\n'), 0o644)
		require.NoError(w, errors.Join(err, mkdirErr, writeErr))
	}
}

func (h *hooked) tellEveryStory() {
	as := func(id string, code int, args ...string) { h.exits(code, append(args, "--request-id", id)...) }
	create := func(id string, status int, name, script string) {
		const bodyFormat = `{"name": %q, "spec": {"agent": "scripted", "image": %q}, "setup_script": %q}`
		h.api(status, "POST /sandboxes", fmt.Sprintf(bodyFormat, name, h.image, script), "Idempotency-Key: "+id)
	}
	create("create-in-error", 500, "bad", "false")
	as("remove-plain", 0, "rm", "bad", "--yes")
	as("create-compensated", 2, h.creating("bad", "--network", "absent")...)
	create("create-plain", 200, "web", `test -z "$BREAK"`)
	as("turn-plain", 0, "prompt", "web", "The codeword is PELICAN.")
	as("restart-plain", 0, "restart", "web")
	as("reset-plain", 0, "reset", "web", "--yes")
	as("set-plain", 0, "set", "web", "-e", "BREAK=1")
	as("restart-compensated", 1, "restart", "web")
	as("reset-compensated", 1, "reset", "web", "--yes")
	h.ok("set", "web", "--unset", "env")
	h.on(once("Reset", at("after Starting"), sagaTrial{hooked: h}.cancel))
	as("reset-cancelled", 1, "reset", "web", "--yes")
	as("pause-plain", 0, "pause", "web")
	as("thaw", 0, "resume", "web")
	as("stop-plain", 0, "stop", "web")
	as("start", 0, "resume", "web")
	as("recycle-plain", 0, "recycle", "web")
	h.on(once("RecycleResume", at("after Restoring the session"), always(failFinal)))
	as("compensated", 1, "resume", "web")
	as("native", 0, "resume", "web")
	h.destroy("web")
	require.NoError(h, os.Truncate(h.objects("web", "sessions/*")[0], 1))
	as("turn-bootstrap", 0, "prompt", "web", askCodeword)

	checkpoint := h.operate("checkpoint", "web", "--request-id", "checkpoint-plain").Checkpoint.ID
	as("restore-plain", 0, "restore", "web", "--yes", "--checkpoint", checkpoint)
	h.on(once("Restore", at("after Running setup"), always(failFinal)))
	as("restore-compensated", 1, "restore", "web", "--yes", "--checkpoint", checkpoint)
	h.prompt("web", "!touch regretted")
	h.on(once("Rewind", at("after Loading the conversation"), always(failFinal)))
	as("rewind-compensated", 1, "rewind", "web")
	h.on(once("Rewind", at("after Loading the conversation"), func(p point) verdict {
		assert.NoError(h, h.cluster.TerminateWorkflow(context.Background(), p.WorkflowID, "", "by an operator"))
		return goOn
	}))
	h.exits(1, "rewind", "web")
	as("rewind-plain", 0, "rewind", "web", "--yes")
	h.prompt("web", "Hello.")
	as("rewind-keep-files", 0, "rewind", "web", "--keep-files")
	folder := filepath.Dir(h.write("app/first", "mine"))
	as("sync-plain", 0, "sync", "web", "--dir", folder)
	h.write("app/dir/second", "mine")
	h.sh("web", "touch dir")
	as("sync-conflict", 4, "sync", "web", "--dir", folder)
	h.sh("web", "rm dir")
	h.on(once("Sync", at("after Recording the base"), always(failFinal)))
	as("sync-compensated", 1, "sync", "web", "--dir", folder)
	as("empty", 0, "new", "web/empty")
	as("fork-summary", 0, "fork", "web", "web/short", "--summary")
	as("fork-sandbox", 0, "fork", "web", "copy")
	h.api(200, "POST /sandboxes/web/conversations/main/terminal", "", "Idempotency-Key: attach-plain")
	as("create-gateway", 0, h.creating("gated", "--gateway")...)
	as("set-allowlist", 0, "set", "gated", "--allow", "docs.example.com")
	h.ok("rm", "gated", "--yes")
	h.create("open")
	h.ok("set", "open", "--gateway")
	as("restart-behind-gateway", 0, "restart", "open")
	h.ok("rm", "open", "--yes")
	user, _ := h.teammate("user", "--max-sandboxes", "1")
	user.create("owned", "--request-id", "create-within-quota")
	user.ok("set", "owned", "--allow", "docs.example.com", "--request-id", "set-by-user")
	user.exits(4, h.creating("more", "--request-id", "create-over-quota")...)
	user.ok("rm", "owned", "--yes", "--request-id", "remove-by-user")
	as("import-plain", 0, "import", "web/empty", h.sessionFile())
	h.on(once("Turn", at("before Loading the conversation"), always(failFinal)))
	as("turn-unsent", 1, "prompt", "web", "Hello.")
	as("conversation", 0, "rm", "web/empty", "--yes")
	h.prompt("web", "&"+until("woken"))
	h.sh("web", "touch woken")
	h.awaitTurns("web", 4)
	turn := h.liveTurn("web", "z", "--request-id", "turn-aborted")
	as("turn-withdrawn", 0, "prompt", "web", "Hello.", "--detach")
	as("abort-queued", 0, "abort", "web", "turn-withdrawn")
	as("abort-running", 0, "abort", "web", "turn-aborted")
	turn()
	as("archive-plain", 0, "archive", "copy", "--yes")

	turn = h.liveTurn("web", "a", "--request-id", "turn-cancelled")
	as("steer-plain", 0, "steer", "web", "hello")
	as("cancel-plain", 0, "cancel", "web")
	turn()
	turn = h.liveTurn("web", "b", "--request-id", "turn-interrupted")
	as("restart-live-turn", 0, "restart", "web")
	turn()
	turn = h.liveTurn("web", "c", "--request-id", "turn-terminated")
	require.NoError(h, h.cluster.TerminateWorkflow(h.Context(), "respawn/web/turn-terminated", "", "by an operator"))
	turn()
	h.on(once("Stop", at("after Stopping"), func(p point) verdict {
		assert.NoError(h, h.cluster.TerminateWorkflow(context.Background(), p.WorkflowID, "", "by an operator"))
		return goOn
	}))
	h.exits(1, "stop", "web")
	h.ok("set", "web", "--idle-pause", "1s")
	h.awaitState("web", sandbox.Paused)

	options := client.StartWorkflowOptions{ID: "sweep-plain", TaskQueue: "respawn"}
	sweep, err := h.cluster.ExecuteWorkflow(h.Context(), options, "Sweep")
	require.NoError(h, err)
	require.NoError(h, sweep.Get(h.Context(), nil))
	other := h.join("other", h.engine)
	as("drain-plain", 0, "drain", "local")
	other.ok("rm", "web", "--yes")
}
