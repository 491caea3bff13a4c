package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// exportSession returns a conversation's blob with what its agent has written since base. A session
// that knows fewer turns than the blob does not take its place.
func (e *Engine) exportSession(
	ctx context.Context, guest *guestapi.Client, r records.Sandbox, c records.Conversation, base checkpoint.Snapshot,
) (records.SessionBlob, error) {
	agent, _ := c.AgentAndModel(r.Settings.Spec)
	tree := guestapi.Tree{Conversation: c.ID, SessionFiles: agents.SessionFiles(agent)}
	if len(tree.SessionFiles) == 0 {
		return c.Session, nil
	}
	exported, err := pack(ctx, guest, e.Store.Box(r.ID), tree, base)
	switch {
	case sandbox.CodeOf(err) == sandbox.CodeNotFound:
		return c.Session, nil
	case err != nil:
		return c.Session, err
	case exported.session.Agent != agent.String() || exported.session.Turn < c.Session.Turn:
		return c.Session, nil
	}
	exported.session.ClearedAt = max(exported.session.ClearedAt, c.Session.ClearedAt)
	return records.SessionBlob{Session: exported.session, Layers: exported.layers}, nil
}

// saveLiveSessions stores the session of each conversation that has a turn under way.
func (e *Engine) saveLiveSessions(ctx context.Context, guest *guestapi.Client, r records.Sandbox) error {
	conversations, err := e.Store.Box(r.ID).Conversations(ctx)
	if err != nil {
		return err
	}
	for _, c := range conversations {
		if c.Sent == nil {
			continue
		}
		if err := e.saveLiveSession(ctx, guest, r, c); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) saveLiveSession(ctx context.Context, guest *guestapi.Client, r records.Sandbox, c records.Conversation) (err error) {
	box := e.Store.Box(r.ID)
	if c.Session, err = box.LiveSession(ctx, c); err != nil {
		return err
	}
	session, err := e.exportSession(ctx, guest, r, c, c.Session.Layers)
	if err != nil || slices.Equal(session.Layers, c.Session.Layers) {
		return err
	}
	session.Turn = min(session.Turn, c.Turns) // it has only a part of this turn
	return box.SaveLiveSession(ctx, c, session)
}

// saveConversations stores all that the state volume has and the bucket lacks, as the volume is about
// to go. The sandbox is quiesced, and the checkpoint with the given id has its files.
func (e *Engine) saveConversations(ctx context.Context, guest *guestapi.Client, r records.Sandbox, checkpointID string) error {
	conversations, err := e.Store.Box(r.ID).Conversations(ctx)
	if err != nil {
		return err
	}
	own, err := OwnTurns(ctx, guest)
	if err != nil {
		return err
	}
	for _, c := range conversations {
		if c.Sent != nil { // its workflow has given up, and a later one records it from these
			err = errors.Join(e.keepEvents(ctx, guest, r, c), e.saveLiveSession(ctx, guest, r, c))
		} else if turn, waits := own[c.ID]; waits {
			err = e.recordOwnTurn(ctx, guest, r, c, turn, checkpointID)
		} else {
			err = e.saveSession(ctx, guest, r, c)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// saveSession stores a session as it is now, and relies on no layer without reading it.
func (e *Engine) saveSession(ctx context.Context, guest *guestapi.Client, r records.Sandbox, c records.Conversation) error {
	box := e.Store.Box(r.ID)
	base, err := sound(ctx, box, store.Sessions, c.Session.Layers)
	if err != nil {
		return err
	}
	session, err := e.exportSession(ctx, guest, r, c, base)
	if err != nil || session.Turn > c.Turns || slices.Equal(session.Layers, c.Session.Layers) {
		return err
	}
	c.Stamp, c.Session = records.Stamp{Epoch: c.Stamp.Epoch + 1}, session
	return box.SaveConversation(ctx, c)
}
