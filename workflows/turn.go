package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Turn sends a prompt once, follows the agent to the end, and stores the turn with its checkpoint.
// A turn that reached the agent is recorded whatever becomes of it; its result says how it ended.
func Turn(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runOperation(ctx, in, func(o *operation) error {
		t := &turn{operation: o}
		return t.noteIfUnsent(o.resumingIfNeeded(
			t.recordUnfinishedTurn,
			o.needRunning,
			o.notePendingSettings,
			t.attachAgent,
			t.markAsSent,
			t.followAndRecord,
		))
	})
}

// turn is an operation that takes a conversation's next turn to its record.
type turn struct {
	*operation
	// agent is the one to send the prompt to. It is nil for a turn that is only followed, because an
	// earlier workflow sent it or the agent began it.
	agent *steps.AttachResult
}

// hostHasSandbox reports whether there is a guest or a volume to ask about the turn.
func (t *turn) hostHasSandbox() bool { return !t.loaded.HostLost && t.record.Current.Workspace != "" }

// recordUnfinishedTurn records a turn that is marked as sent, and whose workflow was terminated or lost.
func (t *turn) recordUnfinishedTurn() error {
	sent := t.loaded.Conversation.Sent
	if sent == nil {
		return nil
	}
	if sent.Request == t.in.ID {
		if sent.Digest != t.in.Digest() {
			return t.in.ErrReused()
		}
		// An earlier run of this very request sent the prompt, so all that is left is to follow it.
		return inOrder(t.followAndRecord, endEarly)
	}

	if err := ignoreLostHost(t.endTurn(sandbox.Interrupted)); err != nil {
		return err
	}
	err := t.followAndRecord()
	// That turn's result is in its own request's receipt, and is no part of this one's.
	*t.outcome = Outcome{}
	return err
}

// attachAgent gets the agent running. A turn that the agent has begun by itself is recorded first.
func (t *turn) attachAgent() error {
	for {
		in := steps.AttachInput{Thread: t.thread(), Prompt: t.in.Prompt.Upload, Files: t.in.Prompt.Files, At: t.now()}
		attached, err := get(t.onHost(api.StepLoadingConversation), steps.AttachAgent, in)
		agentTurnComesFirst := err == nil && attached.OwnTurn && sinceRelease2(t.ctx)
		if !agentTurnComesFirst {
			t.agent = &attached
			t.noteUnseenChanges()
			return err
		}
		if err := t.recordAgentTurnFirst(); err != nil {
			return err
		}
	}
}

// recordAgentTurnFirst records the agent's own turn, and keeps its result out of the prompt's.
func (t *turn) recordAgentTurnFirst() error {
	outcomeBefore := *t.outcome
	turnsBefore := t.loaded.Conversation.Turns
	if err := t.recordAgentTurn(); err != nil {
		return err
	}
	*t.outcome = outcomeBefore
	if t.loaded.Conversation.Turns == turnsBefore {
		// The turn could not be found after all, so the sandbox is taken to have gone down.
		return steps.ErrNotRunning
	}
	t.tellUser(fmt.Sprintf("the agent had gone on by itself, which is turn %d", t.loaded.Conversation.Turns))
	return nil
}

// noteUnseenChanges passes on what has happened that no command has told the user of.
func (t *turn) noteUnseenChanges() {
	if t.agent.Notice != "" {
		t.tellUser(t.agent.Notice)
	}
	for _, notice := range t.record.Notices {
		if notice.Unseen && notice.Epoch > t.loaded.Conversation.ToldThrough {
			t.tellUser(notice.Text)
		}
	}
}

// markAsSent comes before the prompt is sent, so that no later workflow sends it again.
func (t *turn) markAsSent() error {
	return t.saveSentMark(&records.SentTurn{
		Request:   t.in.ID,
		Digest:    t.in.Digest(),
		By:        t.in.By.String(),
		Prompt:    t.in.Prompt.Upload,
		Files:     t.in.Prompt.Files,
		Title:     t.in.Prompt.Preview,
		Loaded:    t.agent.LoadedAgent,
		Before:    t.agent.Before,
		StartedAt: t.now(),
	})
}

// saveSentMark writes the conversation with a turn marked as sent or, for nil, with none.
func (t *turn) saveSentMark(sent *records.SentTurn) error {
	conversation := *t.loaded.Conversation
	conversation.Sent = sent
	return t.saveConversation(conversation)
}

// followAndRecord takes a turn that is marked as sent to its record. A cancellation ends the agent's
// work, and the turn is then checkpointed and recorded like any other.
func (t *turn) followAndRecord() error {
	cancellable := t.runner
	defer func() { t.runner = cancellable }()
	t.runToCompletion()

	ended, sendErr := t.sendAndWait(cancellable.ctx)
	if code := sandbox.CodeOf(sendErr); code == guestapi.CodeNotReady || code == steps.CodeNotSent {
		// The prompt did not reach the agent, so there is no turn, and it is safe to send it again.
		if err := t.saveSentMark(nil); err != nil {
			return err
		}
	}
	if sendErr != nil {
		return sendErr
	}
	if ended.Session != nil {
		t.loaded.Conversation.Session = *ended.Session
	}
	saved := t.checkpointTurn()
	return t.saveTurn(ended, saved)
}
