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

// sessionTree names the files of a conversation's session. It has none for an agent that keeps no session.
func sessionTree(conversation records.Conversation, agent sandbox.Agent) guestapi.Tree {
	return guestapi.Tree{Conversation: conversation.ID, SessionFiles: agents.SessionFiles(agent)}
}

// exportSession stores what a conversation's agent has written since base, and returns the new session
// blob. If there is no better one, and also with an error, it returns the blob that the conversation has.
func (e *Engine) exportSession(
	ctx context.Context, guest *guestapi.Client,
	record records.Sandbox, conversation records.Conversation, base checkpoint.Snapshot,
) (records.SessionBlob, error) {
	current := conversation.Session
	agent, _ := conversation.AgentAndModel(record.Settings.Spec)
	tree := sessionTree(conversation, agent)
	if len(tree.SessionFiles) == 0 {
		return current, nil
	}
	packed, err := pack(ctx, guest, e.Store.Box(record.ID), tree, base)
	if sandbox.CodeOf(err) == sandbox.CodeNotFound {
		return current, nil
	}
	if err != nil {
		return current, err
	}
	session := packed.session
	// Another agent's session, or one that knows fewer turns, does not take the blob's place.
	if session.Agent != agent.String() || session.Turn < current.Turn {
		return current, nil
	}
	// Nor does one that has a later turn's prompt, since a fork or a rewind to this turn must know nothing of that.
	if packed.sessionIsAhead {
		return current, nil
	}
	session.ClearedAt = max(session.ClearedAt, current.ClearedAt)
	return records.SessionBlob{Session: session, Layers: packed.layers}, nil
}

// saveLiveSessions stores the session of each conversation that has a turn under way.
func (e *Engine) saveLiveSessions(ctx context.Context, guest *guestapi.Client, record records.Sandbox) error {
	conversations, err := e.Store.Box(record.ID).Conversations(ctx)
	if err != nil {
		return err
	}
	for _, conversation := range conversations {
		if conversation.Sent == nil {
			continue
		}
		if err := e.saveLiveSession(ctx, guest, record, conversation); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) saveLiveSession(
	ctx context.Context, guest *guestapi.Client, record records.Sandbox, conversation records.Conversation,
) error {
	box := e.Store.Box(record.ID)
	stored, err := box.LiveSession(ctx, conversation)
	if err != nil {
		return err
	}
	conversation.Session = stored
	exported, err := e.exportSession(ctx, guest, record, conversation, stored.Layers)
	if err != nil {
		return err
	}
	if slices.Equal(exported.Layers, stored.Layers) {
		return nil
	}
	// The session has only a part of the live turn, so it does not count as knowing that turn.
	exported.Turn = min(exported.Turn, conversation.Turns)
	return box.SaveLiveSession(ctx, conversation, exported)
}

// saveConversations stores all that the state volume has and the bucket lacks, as the volume is about
// to go. The sandbox is quiesced, and the checkpoint with the given id has its files.
func (e *Engine) saveConversations(
	ctx context.Context, guest *guestapi.Client, record records.Sandbox, checkpointID string,
) error {
	conversations, err := e.Store.Box(record.ID).Conversations(ctx)
	if err != nil {
		return err
	}
	ownTurns, err := OwnTurns(ctx, guest)
	if err != nil {
		return err
	}
	for _, conversation := range conversations {
		ownTurn, hasOwnTurn := ownTurns[conversation.ID]
		switch {
		case conversation.Sent != nil && ownTurn.Origin == sandbox.OriginAttach:
			// They cannot be numbered before the turn ahead of them is recorded, which the entity sees to.
			err = errUnrecordedTurns(conversation)
		case conversation.Sent != nil:
			err = e.saveUnrecordedTurn(ctx, guest, record, conversation)
		case hasOwnTurn:
			err = e.recordOwnTurns(ctx, guest, record, conversation, checkpointID)
		default:
			err = e.saveSession(ctx, guest, record, conversation)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// saveUnrecordedTurn stores the events and the session of a turn whose workflow has given up, so that a
// later workflow can record it from them. Each is stored even if the other cannot be.
func (e *Engine) saveUnrecordedTurn(
	ctx context.Context, guest *guestapi.Client, record records.Sandbox, conversation records.Conversation,
) error {
	eventsErr := e.saveLiveEvents(ctx, guest, record, conversation)
	sessionErr := e.saveLiveSession(ctx, guest, record, conversation)
	return errors.Join(eventsErr, sessionErr)
}

// saveSession stores a session as it is now, and relies on no stored layer without reading it.
func (e *Engine) saveSession(
	ctx context.Context, guest *guestapi.Client, record records.Sandbox, conversation records.Conversation,
) error {
	box := e.Store.Box(record.ID)
	base, err := e.intactLayers(ctx, box, store.Sessions, conversation.Session.Layers)
	if err != nil {
		return err
	}
	exported, err := e.exportSession(ctx, guest, record, conversation, base)
	if err != nil {
		return err
	}
	knowsUnrecordedTurn := exported.Turn > conversation.Turns
	if knowsUnrecordedTurn || slices.Equal(exported.Layers, conversation.Session.Layers) {
		return nil
	}
	conversation.Stamp = records.Stamp{Epoch: conversation.Stamp.Epoch + 1}
	conversation.Session = exported
	return box.SaveConversation(ctx, conversation)
}
