package testsuite_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/sdk/v1"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// What an operator can see and stop.

func (w *world) awaitOutcome(request, outcome string) {
	w.Helper()
	query := fmt.Sprintf("WorkflowId STARTS_WITH 'respawn/web/%s' AND RespawnOutcome = '%s'", request, outcome)
	testenv.Eventually(w, request+" is listed as "+outcome, func() bool { return len(w.histories(query)) > 0 })
}

// details returns what the Temporal UI shows as a workflow's current details.
func (w *world) details(workflowID string) string {
	w.Helper()
	answer, err := w.temporal().QueryWorkflow(w.Context(), workflowID, "", "__temporal_workflow_metadata")
	require.NoError(w, err)
	var metadata *sdk.WorkflowMetadata
	require.NoError(w, answer.Get(&metadata))
	return metadata.GetCurrentDetails()
}

func TestEachOperationCanBeFoundByHowItEnded(t *testing.T) {
	t.Parallel()
	w := onProcesses(t, "--checkpoint-every", "2s")
	w.create("web", w.script(`test -z "$BREAK" && test ! -e broken`), "--request-id", "create", "--turn-timeout", "1s")
	w.awaitOutcome("create", "done")
	w.exits(1, "prompt", "web", "!sleep 1000", "--request-id", "prompt")
	w.awaitOutcome("prompt", "failed")
	w.ok("set", "web", "-e", "BREAK=1", "--idle-pause", "1s")
	command := w.background("exec", "web", "--", "sh", "-c", until("go"))
	w.awaitOutcome("auto-pause", "declined")
	w.ok("set", "web", "--idle-pause", "1h")
	w.sh("web", "touch go; truncate -s 21G huge")
	command()
	w.awaitOutcome("auto-checkpoint", "failed")
	w.exits(1, "restart", "web", "--request-id", "undone")
	w.awaitOutcome("undone", "compensated")
	w.sh("web", "rm huge; touch broken")
	w.exits(1, "restart", "web", "--request-id", "stuck")
	w.awaitOutcome("stuck", "undo-failed")
}

func TestASlowResetCanBeWatchedAndAborted(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	old := w.create("web", w.script(`test -z "$SLOW" || { echo fetching packages; sleep 1000; }`))
	require.Equal(t, sandbox.IdlePause, old.NextIdle.Action)
	require.WithinDuration(t, old.ActiveAt.Add(15*time.Minute), old.NextIdle.At, time.Second)
	require.Equal(t, "web has no operation running", w.ok("abort", "web").stdout)
	w.fails(3, "abort", "web", "absent")
	w.fails(3, "abort", "absent")
	w.sh("web", "echo draft > notes")
	w.ok("set", "web", "-e", "SLOW=1")

	reset := w.background("reset", "web", "--yes", "--json", "--request-id", "slow")
	testenv.Eventually(t, "setup's heartbeat has its last line", func() bool {
		return strings.Contains(w.run("status", "web", "--json").stdout, "fetching packages")
	})
	stop := w.operate("stop", "web", "--detach", "--request-id", "later")
	w.ok("prompt", "web", "Hello.", "--detach", "--request-id", "last")
	require.True(t, strings.HasSuffix(stop.WorkflowURL, "/respawn%2Fweb"), "a queued request has no page of its own yet")
	queue := []sandbox.Queued{{RequestID: "later", Name: "Stop"}, {RequestID: "last", Name: "Turn"}}
	require.Equal(t, queue, w.status("web").Queue)
	require.Equal(t, queue, asJSON[[]sandbox.Sandbox](w, "ls")[0].Queue)
	require.Nil(t, w.status("web").NextIdle)
	require.Regexp(t, `Queued: +Stop later`, w.ok("status", "web").stdout)
	require.Contains(t, w.details("respawn/web"), "**Queue:** Stop `later`, Turn `last`")
	require.Regexp(t, `Recording the intent: [\d.]+m?s(?s:.*)Running setup: under way`, w.details("respawn/web/slow"))

	require.Equal(t, "later", field(w.api(200, "POST /sandboxes/web/abort?request=later", ""), "aborted.request_id"))
	require.Equal(t, "Reset slow is aborted", w.ok("abort", "web").stdout)
	failure := parse[struct{ Error sandbox.Error }](w, reset()).Error
	require.Equal(t, []any{sandbox.CodeCancelled, true}, []any{failure.Code, failure.Compensated})
	w.awaitTurns("web", 1)
	require.Equal(t, old.ContainerID, w.status("web").ContainerID)
	require.Equal(t, "draft", w.sh("web", "cat notes"))
	w.awaitOutcome("slow", "cancelled")
	w.awaitOutcome("later", "cancelled")
	const wantDetails = `State:\*\* running(?s:.*)Next idle step:\*\* pause at .*\n.*pause 15m, stop 4h`
	require.Regexp(t, wantDetails, w.details("respawn/web"))
}

func TestTheLinkOfAnIDThatTheUICannotSearchForNamesTheRun(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	for _, id := range []string{`a"b`, `a\b`} {
		done := w.operate("checkpoint", "web", "--request-id", id)
		described := w.curl(w.ui + "/api/v1/namespaces/default/workflows/" + url.PathEscape(done.WorkflowID))
		run := field(described, "workflowExecutionInfo.execution.runId")
		wantURL := w.ui + "/namespaces/default/workflows/" + url.PathEscape(done.WorkflowID) + "/" + run + "/history"
		require.Equal(t, wantURL, done.WorkflowURL)
	}
}

func TestAnEntityThatIsCancelledKeepsItsQueueAndItsTimers(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	for round := range 2 {
		turn := w.liveTurn("web", fmt.Sprint("round", round))
		w.ok("prompt", "web", "Hello.", "--detach")
		require.NoError(t, w.temporal().CancelWorkflow(t.Context(), "respawn/web", ""))
		require.Equal(t, sandbox.Cancelled, parse[starter.Reply](w, turn()).StopReason)
		require.Equal(t, "Noted.", w.awaitTurns("web", 2*round+2)[2*round+1].Reply)
	}
	w.ok("set", "web", "--idle-stop", "3s")
	require.NoError(t, w.temporal().CancelWorkflow(t.Context(), "respawn/web", ""))
	w.awaitState("web", sandbox.Stopped)
}
