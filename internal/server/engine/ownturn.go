package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// ownTurns returns, by conversation id, the turns that agents began and that have no number yet.
func ownTurns(ctx context.Context, guest *guestapi.Client) (map[string]guestapi.OwnTurn, error) {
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
func (h *Host) FindOwnTurn(ctx context.Context, r records.Sandbox, c records.Conversation) (*records.SentTurn, error) {
	guest, err := h.Guest(ctx, r.Current)
	if sandbox.CodeOf(err) == guestapi.CodeNotReady {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	own, err := ownTurns(ctx, guest)
	turn, waits := own[c.ID]
	if err != nil || !waits {
		return nil, err
	}
	return h.markOf(ctx, r, c, turn)
}

// markOf counts a turn's changes from the last checkpoint before it, so they include those of the
// job that woke the agent.
func (h *Host) markOf(ctx context.Context, r records.Sandbox, c records.Conversation, turn guestapi.OwnTurn) (*records.SentTurn, error) {
	sent := &records.SentTurn{
		Origin: sandbox.OriginAgent, Title: guestapi.OwnTurnPrompt, StartedAt: turn.StartedAt,
		Loaded: describe(c, guestapi.Attachment{Session: turn.Session, CWD: turn.CWD}).LoadedAgent,
	}
	err := h.Store.Box(r.ID).Resumable(ctx, r, func(earlier records.Checkpoint) (bool, error) {
		if earlier.CreatedAt.Before(turn.StartedAt) {
			sent.Before = earlier.Layers
		}
		return sent.Before == nil, nil
	})
	return sent, err
}

// recordOwnTurn records a turn that has ended before a workflow came for it, and cannot wait for one.
func (h *Host) recordOwnTurn(
	ctx context.Context, guest *guestapi.Client, r records.Sandbox, c records.Conversation, own guestapi.OwnTurn, checkpointID string,
) (err error) {
	box := h.Store.Box(r.ID)
	if c.Sent, err = h.markOf(ctx, r, c, own); err != nil {
		return err
	}
	c.Stamp = records.Stamp{Epoch: c.Stamp.Epoch + 1}
	if err := box.SaveConversation(ctx, c); err != nil {
		return err
	}
	ended, err := h.transcribe(ctx, r, c, guestapi.OwnTurnPrompt, func(events *recorder) error { return readTurn(ctx, guest, r, c, events) })
	if err != nil {
		return err
	}
	session, err := h.exportSession(ctx, guest, r, c, nil)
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

// WatchOwnTurns has each turn that a guest's agents begin recorded, while the connection lasts. One
// that it misses is recorded before the next prompt, or before its volume goes.
func (h *Host) WatchOwnTurns(ctx context.Context, container string, guest *guestapi.Client) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var known []guestapi.OwnTurn
	for seen := -1; ; {
		own, err := guestapi.AwaitOwnTurns.Do(ctx, guest, seen)
		if err != nil {
			return
		}
		for _, turn := range own.Waiting {
			if !slices.ContainsFunc(known, turn.Is) {
				go h.haveRecorded(ctx, container, guest, turn)
			}
		}
		seen, known = own.Begun, own.Waiting
		if pace.Sleep(ctx, time.Second) != nil { // a guest is not trusted to set the pace
			return
		}
	}
}

// haveRecorded asks until the turn has its number.
func (h *Host) haveRecorded(ctx context.Context, container string, guest *guestapi.Client, turn guestapi.OwnTurn) {
	for {
		request, err := h.requestToRecord(ctx, container, turn.Conversation)
		if err == nil && request.Op == "" {
			return
		}
		if err == nil {
			_, err = h.Ops.Run(ctx, request)
		}
		if err != nil && ctx.Err() == nil {
			h.Log.Warn("cannot record a turn that an agent began", "container", container, "error", err)
		}
		if pace.Sleep(ctx, 10*time.Second) != nil {
			return
		}
		if own, err := ownTurns(ctx, guest); err == nil && !turn.Is(own[turn.Conversation]) {
			return
		}
	}
}

// requestToRecord returns no request for a conversation that is not of the sandbox that runs in the
// container, as a helper's is not.
func (h *Host) requestToRecord(ctx context.Context, container, conversationID string) (none wire.Request, _ error) {
	id, _ := uuid.Parse(conversationID) // what is no UUID names no sandbox
	box := h.Store.Box(records.SandboxOf(id))
	r, err := box.Record(ctx)
	if err != nil || r == nil {
		return none, err
	}
	if r.Current.Container != container && (r.Intent == nil || r.Intent.Making.Container != container) {
		return none, nil
	}
	conversations, err := box.Conversations(ctx)
	at := slices.IndexFunc(conversations, func(c records.Conversation) bool { return c.ID == conversationID })
	if err != nil || at < 0 {
		return none, err
	}
	return wire.Request{
		ID: "auto-agentturn-" + records.NewID(), Op: wire.AgentTurn, Sandbox: r.Name, Conversation: conversations[at].Name, Auto: true,
	}, nil
}

// ConnectAll connects to the guests that an earlier worker left running, so that their agents are heard.
func (h *Host) ConnectAll(ctx context.Context) {
	containers, err := h.Runtime.List(ctx, runtimes.Containers)
	if err != nil && ctx.Err() == nil {
		h.Log.Warn("cannot list the containers", "error", err)
	}
	for _, c := range containers {
		if c.State == sandbox.Running {
			_, _ = h.Runtime.Guest(ctx, c.Name) // the next periodic checkpoint tries again
		}
	}
}
