package workflows_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// assertOneAfterAnother checks that each request's workflow began only once the one before had ended.
func (h *harness) assertOneAfterAnother(ids ...string) {
	h.t.Helper()
	for i := 1; i < len(ids); i++ {
		earlier, later := h.execution(ids[i-1]), h.execution(ids[i])
		assert.LessOrEqual(h.t, earlier.end, later.start, "%s ends before %s starts", ids[i-1], ids[i])
	}
}

func TestEntityWithNothingToDoCompletes(t *testing.T) {
	h := withSandbox(t, wire.Recycle)
	h.runEntity()
	assert.Equal(t, []string{reading}, h.labels())
	assert.Empty(t, h.executions)
}

func TestLifecycleOperationsRunOneAtATimeInOrder(t *testing.T) {
	h := withSandbox(t)
	first := h.submit(0, wire.Request{ID: "restart", Op: wire.Restart})
	second := h.submit(0, wire.Request{ID: "pause", Op: wire.Pause})
	h.submit(0, wire.Request{ID: "stop", Op: wire.Stop})
	agenda := h.agendaAt(2 * time.Second)
	h.runEntity()

	assert.False(t, first.admission.Queued)
	assert.True(t, second.admission.Queued)
	assert.Equal(t, wire.Agenda{
		Operation: &sandbox.Queued{RequestID: "restart", Name: "Restart"},
		Queue:     []sandbox.Queued{{RequestID: "pause", Name: "Pause"}, {RequestID: "stop", Name: "Stop"}},
	}, *agenda)
	h.assertOneAfterAnother("restart", "pause", "stop")
	h.assertSettled(sandbox.Stopped)
}

func TestTurnsQueueWithinAConversationAndOverlapAcrossConversations(t *testing.T) {
	h := withSandbox(t)
	h.mustRun(wire.Request{Op: wire.New, Conversation: "other", Origin: fromMain})
	h.turnTakes = time.Minute
	h.submit(0, prompt("first"))
	same := h.submit(0, prompt("second"))
	other := h.submit(0, wire.Request{ID: "other", Op: wire.Turn, Conversation: "other"})
	h.runEntity()

	assert.True(t, same.admission.Queued)
	assert.False(t, other.admission.Queued)
	h.assertOneAfterAnother("first", "second")
	assert.Less(t, h.execution("other").start, h.execution("first").end)
}

func TestTurnsOfEveryConversationWaitForALifecycleOperation(t *testing.T) {
	h := withSandbox(t)
	h.mustRun(wire.Request{Op: wire.New, Conversation: "other", Origin: fromMain})
	h.submit(0, wire.Request{ID: "restart", Op: wire.Restart})
	h.submit(0, prompt("main"))
	h.submit(0, wire.Request{ID: "other", Op: wire.Turn, Conversation: "other"})
	h.runEntity()
	h.assertOneAfterAnother("restart", "main")
	h.assertOneAfterAnother("restart", "other")
}

func TestRestartInterruptsATurnAndWaitsUntilThatIsRecorded(t *testing.T) {
	h := withSandbox(t)
	h.turnTakes = time.Hour
	h.submit(0, prompt("turn"))
	h.submit(time.Minute, wire.Request{Op: wire.Restart})
	var recordedBeforeStopping []sandbox.StopReason
	h.during(stopping, func() { recordedBeforeStopping = h.stopReasons() })
	h.runEntity()

	assert.Equal(t, []string{"0m Turn failed", "1m Restart"}, h.timeline())
	assert.Equal(t, []sandbox.StopReason{sandbox.Interrupted}, recordedBeforeStopping)
}

func TestPromptWakesASandboxThatIsNotRunning(t *testing.T) {
	h := withSandbox(t, wire.Recycle)
	h.submit(0, prompt("turn"))
	h.runEntity()

	assert.Equal(t, []string{"0m Turn", "0m RecycleResume"}, h.timeline())
	assert.Nil(t, h.execution("turn+wake1").failure)
	assert.True(t, h.execution("turn").outcome.Seeded)
	assert.Equal(t, []string{"turn"}, h.prompts)
}

func TestPromptFailsAsTheResumeThatItNeededDid(t *testing.T) {
	h := withSandbox(t, wire.Recycle)
	h.failWith(choosingHost, sandbox.CodeCapacity)
	h.submit(0, prompt("turn"))
	h.runEntity()
	assert.Equal(t, sandbox.CodeCapacity, h.execution("turn").failure.Code)
	assert.Empty(t, h.prompts)
}

func TestPromptBehindAFrozenTurnThawsTheSandbox(t *testing.T) {
	h := withSandbox(t)
	h.turnTakes = 5 * time.Minute
	h.submit(0, prompt("frozen"))
	h.submit(time.Minute, wire.Request{Op: wire.Pause})
	h.submit(2*time.Minute, prompt("next"))
	h.runEntity()
	assert.Equal(t, []string{"0m Turn", "1m Pause", "2m RecycleResume", "5m Turn"}, h.timeline())
}

func TestSteeringJoinsALiveTurn(t *testing.T) {
	h := withSandbox(t)
	h.turnTakes = 5 * time.Minute
	h.submit(0, prompt("turn"))
	h.submit(time.Minute, wire.Request{ID: "steer", Op: wire.Steer})
	h.runEntity()
	assert.Equal(t, []string{"0m Turn", "1m Steer"}, h.timeline())
	assert.Equal(t, 1, h.execution("steer").outcome.Turn)
}

func TestSteeringWithNoLiveTurnBecomesTheNextTurn(t *testing.T) {
	h := withSandbox(t)
	h.submit(0, wire.Request{ID: "steer", Op: wire.Steer})
	h.runEntity()
	assert.Equal(t, []string{"steer+turn"}, h.prompts)
}

func TestCancelEndsTheLiveTurnOrWithdrawsTheOneThatItNames(t *testing.T) {
	h := withSandbox(t)
	h.turnTakes = time.Hour
	h.submit(0, prompt("live"))
	h.submit(0, prompt("queued"))
	h.submit(time.Minute, wire.Request{Op: wire.Cancel, Target: "queued"})
	h.submit(2*time.Minute, wire.Request{ID: "cancel", Op: wire.Cancel})
	h.runEntity()

	assert.Equal(t, "the prompt was cancelled before it was sent", h.execution("queued").failure.Message)
	assert.Equal(t, []string{"live"}, h.prompts)
	assert.Equal(t, []sandbox.StopReason{sandbox.Cancelled}, h.stopReasons())
	assert.Equal(t, 1, h.execution("cancel").outcome.Turn)
}

func TestAbortReturnsOnceTheOperationHasUndoneItself(t *testing.T) {
	h := withSandbox(t)
	h.submit(0, wire.Request{ID: "reset", Op: wire.Reset})
	h.submit(6*time.Second, wire.Request{ID: "abort", Op: wire.Abort})
	h.runEntity()

	reset, abort := h.execution("reset"), h.execution("abort")
	assert.Equal(t, wire.Cancelled, reset.ending)
	assert.GreaterOrEqual(t, abort.end, reset.end)
	assert.Equal(t, "reset", abort.outcome.Aborted.RequestID)
	assert.True(t, abort.outcome.Undone)
	h.assertSettled(sandbox.Running)
}

func TestUpkeepDoesNotHideATrialFromAnAbort(t *testing.T) {
	for aborted, trial := range map[string]*sandbox.Queued{"try": {RequestID: "try", Name: "Try"}, "upkeep": nil} {
		t.Run(aborted, func(t *testing.T) {
			h := withSandbox(t)
			register(h.fake, steps.FindTrial, func(wire.Request) *sandbox.Queued { return trial })
			register(h.fake, steps.CancelTrial, func(string) *sandbox.Error { return nil })
			h.submit(0, wire.Request{ID: "upkeep", Op: wire.Checkpoint, Auto: true})
			h.submit(0, wire.Request{ID: "abort", Op: wire.Abort})
			h.runEntity()
			assert.Equal(t, aborted, h.execution("abort").outcome.Aborted.RequestID)
		})
	}
}

func TestRemoveAbandonsWhatRunsAndWithdrawsWhatWaits(t *testing.T) {
	h := withSandbox(t)
	h.submit(0, wire.Request{ID: "running", Op: wire.Reset})
	h.submit(0, wire.Request{ID: "waiting", Op: wire.Stop})
	h.submit(6500*time.Millisecond, wire.Request{Op: wire.Remove})
	h.runEntity()

	for _, id := range []string{"running", "waiting"} {
		assert.Equal(t, "the sandbox was removed meanwhile", h.execution(id).failure.Message)
	}
	assert.Empty(t, h.undos())
	assert.Empty(t, h.sandboxes)
	assert.Empty(t, h.onHost())
}

func TestEntityPurgesWhatAResetSetAside(t *testing.T) {
	h := withSandbox(t)
	h.submit(0, wire.Request{Op: wire.Reset})
	h.runEntity()
	h.assertSettled(sandbox.Running)
	assert.Equal(t, 2, h.record().Current.Generation)
}

func TestEntityRepairsATerminatedOperationAheadOfItsQueue(t *testing.T) {
	h := withSandbox(t)
	h.terminateDuring(runningSetup)
	h.submit(0, wire.Request{Op: wire.Reset})
	h.submit(0, wire.Request{Op: wire.Pause})
	h.runEntity()
	assert.Equal(t, []string{"0m Reset terminated", "0m Repair", "0m Pause"}, h.timeline())
	h.assertSettled(sandbox.Paused)
}

func TestNewEntityRepairsWhatAnEarlierOneLeftUnfinished(t *testing.T) {
	h := withSandbox(t)
	h.terminateDuring(waitingForAgent)
	h.mustFail(prompt("turn"))
	h.terminateDuring(starting)
	h.mustFail(wire.Request{Op: wire.Restart})
	h.runEntity()

	assert.Equal(t, []string{"0m Repair", "0m RepairTurn"}, h.timeline())
	assert.Equal(t, []sandbox.StopReason{sandbox.Interrupted}, h.stopReasons())
	h.assertSettled(sandbox.Running)
}

func TestRepeatedRequestRunsOnce(t *testing.T) {
	h := withSandbox(t)
	h.turnTakes = 5 * time.Minute
	restart := wire.Request{ID: "restart", Op: wire.Restart}
	h.submit(0, restart)
	h.submit(0, prompt("turn"))
	whileRunning := h.submit(2*time.Second, restart)
	whileQueued := h.submit(2*time.Second, prompt("turn"))
	h.submit(time.Minute, restart)
	h.runEntity()

	assert.Equal(t, reply{}, *whileRunning)
	assert.Equal(t, reply{admission: wire.Admission{Queued: true}}, *whileQueued)
	assert.Equal(t, []string{"0m Restart", "0m Turn"}, h.timeline())
}

func TestEntityRefusesARequest(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		request wire.Request
		code    sandbox.Code
	}{
		"whose id is in use":        {wire.Request{ID: "restart", Op: wire.Stop}, sandbox.CodeConflict},
		"that will not wait":        {wire.Request{Op: wire.Stop, AtOnce: true}, sandbox.CodeConflict},
		"whose id is malformed":     {wire.Request{ID: "two words", Op: wire.Stop}, sandbox.CodeInvalid},
		"for an unknown operation":  {wire.Request{Op: "Explode"}, sandbox.CodeInvalid},
		"that is another sandbox's": {wire.Request{Op: wire.Stop, Sandbox: "other"}, sandbox.CodeInvalid},
	} {
		t.Run(name, func(t *testing.T) {
			h := withSandbox(t)
			h.submit(0, wire.Request{ID: "restart", Op: wire.Restart})
			got := h.submit(2*time.Second, c.request)
			h.runEntity()
			require.NotNil(t, got.refusal)
			assert.Equal(t, c.code, got.refusal.Code)
			assert.Equal(t, []string{"0m Restart"}, h.timeline())
		})
	}
}

func TestFullQueueTakesOnlyRepeatsAndRequestsThatEndOthers(t *testing.T) {
	h := withSandbox(t)
	h.turnTakes = time.Hour
	h.submit(0, prompt("live"))
	var last *reply
	for i := range sandbox.MaxWaitingRequests {
		last = h.submit(time.Minute, prompt(fmt.Sprint("waiting-", i)))
	}
	tooMany := h.submit(time.Minute, prompt("too-many"))
	repeat := h.submit(time.Minute, prompt("waiting-0"))
	remove := h.submit(time.Minute, wire.Request{Op: wire.Remove})
	h.runEntity()

	assert.Nil(t, last.refusal)
	require.NotNil(t, tooMany.refusal)
	assert.Equal(t, sandbox.CodeCapacity, tooMany.refusal.Code)
	assert.Nil(t, repeat.refusal)
	assert.Nil(t, remove.refusal)
}

func TestEntityContinuesAsNewWithItsQueueAndDeadlines(t *testing.T) {
	h := withIdlePolicy(t, sandbox.Idle{Pause: minutes(30)})
	h.turnTakes = 5 * time.Minute
	h.submit(0, prompt("first"))
	h.submit(0, prompt("second"))
	h.at(time.Minute, func() { h.env.SetContinueAsNewSuggested(true) })
	h.at(20*time.Minute, func() {
		h.env.SetCurrentHistoryLength(2_000)
		h.env.SignalWorkflow(wire.AskSignal, wire.Ask{Request: "nobody"}) // any event makes it look at its history
	})
	continued := h.runEntity()

	require.Len(t, continued, 2)
	assert.Len(t, continued[0].Queue, 1)
	assert.Equal(t, []string{"0m Turn", "5m Turn", "40m Pause"}, h.timeline())
}

func TestCancellingTheEntityCancelsWhatRunsAndKeepsTheRest(t *testing.T) {
	h := withIdlePolicy(t, sandbox.Idle{Stop: minutes(30)})
	h.submit(0, wire.Request{Op: wire.Restart})
	h.submit(0, wire.Request{Op: wire.Pause})
	h.cancelDuring(starting)
	h.runEntity()
	assert.Equal(t, []string{"0m Restart cancelled", "0m Pause", "30m Stop"}, h.timeline())
}
