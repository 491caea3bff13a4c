package workflows_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

func prompt(id string) wire.Request { return wire.Request{ID: id, Op: wire.Turn} }

func (h *harness) stopReasons() (reasons []sandbox.StopReason) {
	for _, turn := range h.turns {
		reasons = append(reasons, turn.StopReason)
	}
	return reasons
}

func TestTurnIsMarkedBeforeItIsSentAndRecordedAfterItsCheckpoint(t *testing.T) {
	h := withSandbox(t)
	outcome := h.mustRun(prompt("first"))
	assert.Equal(t, []string{
		reading, loading, savingConversation, waitingForAgent, checkpointing, "Recording the turn",
	}, h.labels())
	assert.Equal(t, "first", inputOf[steps.Writes](h, savingConversation).Conversation.Sent.Request)
	assert.Equal(t, 1, outcome.Turn)
	assert.Nil(t, outcome.Failure)
}

func TestPromptIsSentOnceHoweverItsWorkflowEnded(t *testing.T) {
	h := withSandbox(t)
	h.terminateDuring(checkpointing)
	h.mustFail(prompt("once"))
	for range 2 {
		assert.Equal(t, 1, h.mustRun(prompt("once")).Turn)
	}
	assert.Equal(t, []string{"once"}, h.prompts)
	assert.Len(t, h.turns, 1)
}

func TestPromptFirstRecordsATurnWhoseWorkflowWasTerminated(t *testing.T) {
	h := withSandbox(t)
	h.terminateDuring(waitingForAgent)
	h.mustFail(prompt("lost"))
	outcome := h.mustRun(prompt("next"))
	assert.Equal(t, []sandbox.StopReason{sandbox.Interrupted, sandbox.EndTurn}, h.stopReasons())
	assert.Nil(t, outcome.Failure)
	assert.Equal(t, 1, h.receipts["lost"].Result.Turn)
}

func TestPromptThatCertainlyWasNotSentLeavesNoTurn(t *testing.T) {
	h := withSandbox(t)
	h.failWith(waitingForAgent, steps.CodeNotSent)
	h.mustFail(prompt("unsent"))
	assert.Empty(t, h.turns)
	assert.Empty(t, h.readForEntity(box).Sent)
}

func TestTurnThatIsCancelledIsStillRecorded(t *testing.T) {
	h := withSandbox(t)
	h.turnTakes = time.Hour
	h.cancelDuring(waitingForAgent)
	outcome := h.mustRun(prompt("cancelled"))
	require.NotNil(t, outcome.Failure)
	assert.Equal(t, "turn 1 was cancelled", outcome.Failure.Message)
	assert.Equal(t, []sandbox.StopReason{sandbox.Cancelled}, h.stopReasons())
}

func TestTurnWhoseCheckpointFailsIsRecordedAndSaysSo(t *testing.T) {
	h := withSandbox(t)
	h.fail(checkpointing)
	outcome := h.mustRun(prompt("first"))
	require.NotNil(t, outcome.Failure)
	assert.Equal(t, "turn 1 is recorded, but its checkpoint failed: it broke", outcome.Failure.Message)
	assert.Len(t, h.turns, 1)
}

func TestTurnWhoseHostIsLostIsRecordedAsInterrupted(t *testing.T) {
	h := withSandbox(t)
	h.during(waitingForAgent, func() { h.lostHost = "a" })
	h.mustRun(prompt("first"))
	assert.Equal(t, []string{"Checking on the host", "Closing the transcript", "Recording the turn"}, h.labels()[4:])
	assert.Equal(t, []sandbox.StopReason{sandbox.Interrupted}, h.stopReasons())
}

func TestTurnThatIsOverdueHasItsGuestCheckedEveryFiveMinutes(t *testing.T) {
	h := withSandbox(t)
	h.mustRun(setRequest(sandbox.Spec{TurnTimeout: sandbox.Duration(time.Minute)}))
	h.mustRun(wire.Request{Op: wire.Restart})
	h.turnTakes = 10 * time.Minute
	h.mustRun(prompt("slow"))
	const checking = "Checking on the guest"
	assert.Equal(t, []string{waitingForAgent, checking, checking, checkpointing}, h.labels()[3:7])
}
