package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

// An own turn is one that no prompt of respawn's began: a background job woke the agent, or it was typed in the
// agent's terminal.

// OwnTurns returns, by conversation id, the own turns that have no number yet. A guest that is too old
// to notice such turns has none.
func OwnTurns(ctx context.Context, guest *guestapi.Client) (map[string]guestapi.OwnTurn, error) {
	ctx, cancel := context.WithTimeout(ctx, quickCallTimeout)
	defer cancel()
	const answerAtOnce = -1
	listed, err := guestapi.AwaitOwnTurns.Do(ctx, guest, answerAtOnce)
	if errors.Is(err, guestapi.ErrUnknownCall) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	turns := map[string]guestapi.OwnTurn{}
	for _, turn := range listed.Waiting {
		turns[turn.Conversation] = turn
	}
	return turns, nil
}

// FindOwnTurn returns the record that marks a conversation's own turn as under way, or nil if its agent
// has begun none or its container is not running.
func (e *Engine) FindOwnTurn(
	ctx context.Context, record records.Sandbox, conversation records.Conversation,
) (*records.SentTurn, error) {
	guest, err := e.Guest(ctx, record.Current)
	if isNotRunning(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	ownTurns, err := OwnTurns(ctx, guest)
	if err != nil {
		return nil, err
	}
	ownTurn, found := ownTurns[conversation.ID]
	if !found {
		return nil, nil
	}
	return e.asSentTurn(ctx, record, conversation, ownTurn)
}

// asSentTurn describes an own turn as if it had been sent. Its changes to files count from the last
// checkpoint before it, so they include those of the job that woke the agent. That of the turn before counts as
// earlier even if it was taken just after this one began.
func (e *Engine) asSentTurn(
	ctx context.Context, record records.Sandbox, conversation records.Conversation, ownTurn guestapi.OwnTurn,
) (*records.SentTurn, error) {
	agent := attachedAgent(conversation, guestapi.Attachment{Session: ownTurn.Session, CWD: ownTurn.CWD})
	sent := &records.SentTurn{
		Origin:    sandbox.OriginAgent,
		Title:     guestapi.OwnTurnPrompt,
		StartedAt: ownTurn.StartedAt,
		Loaded:    agent.LoadedAgent,
	}
	if ownTurn.Origin == sandbox.OriginAttach {
		sent.Origin = sandbox.OriginAttach
		sent.By = conversation.TerminalBy
		sent.Title = transcript.Title(ownTurn.Title) // A guest is not trusted to have kept it short.
	}
	box := e.Store.Box(record.ID)
	err := box.EachResumableCheckpoint(ctx, record, func(candidate records.Checkpoint) (tryOlder bool, err error) {
		endsTurnBefore := candidate.Conversation == conversation.Name && candidate.Turn == conversation.Turns
		if endsTurnBefore || candidate.CreatedAt.Before(ownTurn.StartedAt) {
			sent.Before = candidate.Layers
		}
		return sent.Before == nil, nil
	})
	return sent, err
}

// maxOwnTurnsAtRemoval bounds the turns that a guest can have recorded as its volume goes.
const maxOwnTurnsAtRemoval = 100

// recordOwnTurns records a conversation's own turns that have ended before a workflow came for them. They cannot
// wait for one, since the volume with their journals is about to go.
func (e *Engine) recordOwnTurns(
	ctx context.Context, guest *guestapi.Client,
	record records.Sandbox, conversation records.Conversation, checkpointID string,
) error {
	ref := sandbox.Ref{Sandbox: record.Name, Conversation: conversation.Name}
	for range maxOwnTurnsAtRemoval {
		ownTurns, err := OwnTurns(ctx, guest)
		ownTurn, waits := ownTurns[conversation.ID]
		if err != nil || !waits {
			return err
		}
		if err := e.recordOwnTurn(ctx, guest, record, conversation, ownTurn, checkpointID); err != nil {
			return err
		}
		if conversation, err = e.Store.Box(record.ID).Conversation(ctx, ref); err != nil {
			return err
		}
	}
	return errUnrecordedTurns(conversation)
}

func errUnrecordedTurns(conversation records.Conversation) error {
	return sandbox.CodeFailed.Errorf(
		"conversation %q has turns from its terminal that are not recorded yet; try again soon", conversation.Name)
}

func (e *Engine) recordOwnTurn(
	ctx context.Context, guest *guestapi.Client,
	record records.Sandbox, conversation records.Conversation, ownTurn guestapi.OwnTurn, checkpointID string,
) error {
	box := e.Store.Box(record.ID)
	sent, err := e.asSentTurn(ctx, record, conversation, ownTurn)
	if err != nil {
		return err
	}
	conversation, _ = box.Summarized(ctx, conversation) // Without a summary, only the total of its usage starts anew.
	// The turn is marked before the guest numbers it, so that it can still be found if this is cut short.
	conversation.Stamp = records.Stamp{Epoch: conversation.Stamp.Epoch + 1}
	conversation.Sent = sent
	if err := box.SaveConversation(ctx, conversation); err != nil {
		return err
	}

	prompt := Prompt{Text: sent.Title}
	end, err := saveTranscript(ctx, box, conversation, prompt.Event(), func(events *eventWriter) error {
		return e.copyJournal(ctx, guest, record, conversation, events)
	})
	if err != nil {
		return err
	}
	session, err := e.exportSession(ctx, guest, record, conversation, nil)
	if err != nil {
		return err
	}
	now := time.Now().UTC()
	turn := end.Record(conversation, steps.TurnCheckpoint{Session: session, Checkpoint: checkpointID}, now)
	conversation, turn = conversation.WithTurn(turn)
	if err := box.SaveTurn(ctx, conversation, turn); err != nil {
		return err
	}

	conversation.Stamp.Seq++
	conversation.Sent = nil
	conversation.Title = cmp.Or(conversation.Title, sent.Title)
	conversation.Session = session
	conversation.UpdatedAt = now
	return box.SaveConversation(ctx, conversation)
}
