package workflows

import (
	"cmp"
	"fmt"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// checkpointTurn stores the workspace and the agent's session. A turn is recorded even without them,
// so a failure is returned as part of the result.
func (t *turn) checkpointTurn() steps.TurnCheckpoint {
	if !t.hostHasSandbox() {
		return steps.TurnCheckpoint{Session: t.loaded.Conversation.Session, Failure: "the sandbox is gone"}
	}
	checkpointing := t.onHost(api.StepCheckpointing)
	checkpointing.attempts = defaultAttempts
	saved, err := get(checkpointing, steps.CheckpointTurn, steps.TurnCheckpointInput{Thread: t.thread(), At: t.now()})
	if err != nil {
		return steps.TurnCheckpoint{Session: t.loaded.Conversation.Session, Failure: err.Error()}
	}
	return saved
}

// saveTurn writes the turn and its conversation. The receipt is for the request that sent the prompt,
// which may be another than this one. A turn that the agent began has none.
func (t *turn) saveTurn(ended steps.TurnEnd, saved steps.TurnCheckpoint) error {
	sent := t.loaded.Conversation.Sent
	conversation := t.conversationAfter(ended, saved)
	conversation, turnRecord := conversation.WithTurn(ended.Record(*t.loaded.Conversation, saved, t.now()))
	t.loaded.Conversation = &conversation

	t.outcome.Turn = conversation.Turns
	t.outcome.Failure = turnFailure(conversation.Turns, ended, saved)
	t.outcome.ConversationID = conversation.ID
	t.noteMemory(sent.Loaded)
	t.noteIfInexact(saved.Checkpoint, saved.Inexact)

	writes := steps.Writes{SandboxID: t.record.ID, Conversation: &conversation, Turn: &turnRecord}
	if sent.Origin == "" {
		writes.Request = sent.Request
		writes.Receipt = &records.Receipt[wire.Result]{Digest: sent.Digest, Result: t.outcome.Result}
	}
	return do(t.local("Recording the turn"), steps.Save, writes)
}

// conversationAfter returns the conversation's next version, which has yet to count the turn that was sent.
func (t *turn) conversationAfter(ended steps.TurnEnd, saved steps.TurnCheckpoint) records.Conversation {
	next := *t.loaded.Conversation
	sent := next.Sent
	next.Stamp = t.nextStamp()
	next.Sent = nil
	next.Session = saved.Session
	next.UpdatedAt = t.now()
	next.Title = cmp.Or(next.Title, sent.Title)
	if sent.Origin == sandbox.OriginAttach {
		// The user was shown the notices, which would be out of date by the next prompt.
		next.ToldThrough = t.record.Stamp.Epoch
		next.Notice = ""
	}
	if t.agent == nil {
		// This workflow only followed the turn, so it does not know what the agent was loaded with or told.
		return next
	}
	next.LastLoaded = sent.Loaded
	next.Boot = t.record.Boot
	if !ended.NoticesWithheld {
		next.ToldThrough = t.record.Stamp.Epoch
		next.Notice = ""
	}
	return next
}

// noteIfUnsent records why a prompt failed before it became a turn, since nobody may be following its request. It
// returns the failure.
func (t *turn) noteIfUnsent(failure error) error {
	if !t.failedUnsent(failure) || !sinceRelease2(t.ctx) {
		return failure
	}
	// A resume that was tried for this prompt may have written the conversation since it was read.
	if err := inOrder(t.load, t.needConversation); err != nil || t.loaded.Conversation.Sent != nil {
		return failure
	}
	conversation := *t.loaded.Conversation
	conversation.Unsent = records.ShortError("the prompt was not sent: " + failure.Error())
	_ = t.saveConversation(conversation) // The request reports its own failure either way.
	return failure
}

// failedUnsent is false for a prompt that was cancelled, or refused for what it asked. Those say nothing about the
// conversation.
func (t *turn) failedUnsent(failure error) bool {
	public := t.publicFailure(failure)
	if public == nil || t.ctx.Err() != nil || t.loaded.Conversation == nil {
		return false
	}
	if t.loaded.Conversation.Sent != nil || t.outcome.Turn != 0 {
		return false
	}
	code := public.Code
	if code == sandbox.CodeConflict {
		return t.record.State == sandbox.Errored
	}
	return code == sandbox.CodeFailed || code == sandbox.CodeCapacity || code == sandbox.CodeUnavailable
}

// turnFailure says why a turn did not end well, or returns nil if it did.
func turnFailure(number int, ended steps.TurnEnd, saved steps.TurnCheckpoint) *sandbox.Error {
	failure := &sandbox.Error{Code: sandbox.CodeFailed}
	switch ended.StopReason {
	case sandbox.EndTurn:
		if saved.Failure == "" {
			return nil
		}
		failure.Step = api.StepCheckpointing
		failure.Message = fmt.Sprintf("turn %d is recorded, but its checkpoint failed: %s", number, saved.Failure)
	case sandbox.Cancelled:
		failure.Code = sandbox.CodeCancelled
		failure.Message = fmt.Sprintf("turn %d was cancelled", number)
	case sandbox.Interrupted:
		reason := cmp.Or(ended.Error, "the sandbox was stopped")
		failure.Message = fmt.Sprintf("turn %d was interrupted: %s", number, reason)
	case sandbox.TimedOut, sandbox.AgentFailed:
		failure.Message = fmt.Sprintf("turn %d did not end well: %s", number, ended.Error)
	default:
		reason := ended.StopReason
		failure.Message = fmt.Sprintf("turn %d was cut short: %s (%s)", number, describeStopReason(reason), reason)
	}
	return failure
}

// describeStopReason puts one of an agent's own reasons for ending a turn in words.
func describeStopReason(reason sandbox.StopReason) string {
	switch reason {
	case sandbox.Refusal:
		return "the model declined to go on"
	case sandbox.MaxTokens:
		return "the model ran out of tokens"
	case sandbox.MaxTurnRequests:
		return "the agent reached its limit of model calls"
	default:
		return "the agent stopped"
	}
}
