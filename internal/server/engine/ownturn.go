package engine

import (
	"context"
	"errors"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

// OwnTurns returns, by conversation id, the turns that agents began and that have no number yet.
func OwnTurns(ctx context.Context, guest *guestapi.Client) (map[string]guestapi.OwnTurn, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	listed, err := guestapi.AwaitOwnTurns.Do(ctx, guest, -1)
	if errors.Is(err, guestapi.ErrUnknownCall) {
		return nil, nil
	}
	turns := map[string]guestapi.OwnTurn{}
	for _, turn := range listed.Waiting {
		turns[turn.Conversation] = turn
	}
	return turns, err
}

// FindOwnTurn returns the mark for a turn that a conversation's agent has begun, or nil if it has
// begun none or its container is not running.
func (e *Engine) FindOwnTurn(ctx context.Context, r records.Sandbox, c records.Conversation) (*records.SentTurn, error) {
	guest, err := e.Guest(ctx, r.Current)
	if sandbox.CodeOf(err) == guestapi.CodeNotReady {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	own, err := OwnTurns(ctx, guest)
	turn, waits := own[c.ID]
	if err != nil || !waits {
		return nil, err
	}
	return e.markOf(ctx, r, c, turn)
}

// markOf counts a turn's changes from the last checkpoint before it, so they include those of the
// job that woke the agent.
func (e *Engine) markOf(ctx context.Context, r records.Sandbox, c records.Conversation, turn guestapi.OwnTurn) (*records.SentTurn, error) {
	sent := &records.SentTurn{
		Origin: sandbox.OriginAgent, Title: guestapi.OwnTurnPrompt, StartedAt: turn.StartedAt,
		Loaded: describe(c, guestapi.Attachment{Session: turn.Session, CWD: turn.CWD}).LoadedAgent,
	}
	err := e.Store.Box(r.ID).Resumable(ctx, r, func(earlier records.Checkpoint) (bool, error) {
		if earlier.CreatedAt.Before(turn.StartedAt) {
			sent.Before = earlier.Layers
		}
		return sent.Before == nil, nil
	})
	return sent, err
}

// recordOwnTurn records a turn that has ended before a workflow came for it, and cannot wait for one.
func (e *Engine) recordOwnTurn(
	ctx context.Context, guest *guestapi.Client, r records.Sandbox, c records.Conversation, own guestapi.OwnTurn, checkpointID string,
) (err error) {
	box := e.Store.Box(r.ID)
	if c.Sent, err = e.markOf(ctx, r, c, own); err != nil {
		return err
	}
	c.Stamp = records.Stamp{Epoch: c.Stamp.Epoch + 1}
	if err := box.SaveConversation(ctx, c); err != nil {
		return err
	}
	ended, err := e.transcribe(ctx, r, c, guestapi.OwnTurnPrompt, func(events *recorder) error { return readTurn(ctx, guest, r, c, events) })
	if err != nil {
		return err
	}
	session, err := e.exportSession(ctx, guest, r, c, nil)
	if err != nil {
		return err
	}
	now := time.Now().UTC()
	if err := box.SaveTurn(ctx, c, ended.Record(c, steps.TurnCheckpoint{Session: session, Checkpoint: checkpointID}, now)); err != nil {
		return err
	}
	c.Stamp.Seq++
	c.Turns, c.Sent, c.Session, c.UpdatedAt = c.Turns+1, nil, session, now
	return box.SaveConversation(ctx, c)
}

// ConnectAll connects to the guests that an earlier worker left running, so that their agents are heard.
func (e *Engine) ConnectAll(ctx context.Context) {
	containers, err := e.Runtime.List(ctx, runtimes.Containers)
	if err != nil && ctx.Err() == nil {
		e.Log.Warn("cannot list the containers", "error", err)
	}
	for _, c := range containers {
		if c.State == sandbox.Running {
			_, _ = e.Runtime.Guest(ctx, c.Name) // the next periodic checkpoint tries again
		}
	}
}
