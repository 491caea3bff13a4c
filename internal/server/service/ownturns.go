package service

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/wire"
)

// RecordOwnTurns submits a request for each turn that a guest's agents begin by themselves, for as
// long as the connection lasts. A turn that it misses is recorded before the next prompt, or before
// its volume goes.
func (s *Service) RecordOwnTurns(ctx context.Context, container string, guest *guestapi.Client) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// With a count of -1, the guest answers at once.
	known := guestapi.OwnTurns{Begun: -1}
	for {
		listed, err := guestapi.AwaitOwnTurns.Do(ctx, guest, known.Begun)
		if err != nil {
			return
		}
		for _, turn := range listed.Waiting {
			if !slices.ContainsFunc(known.Waiting, turn.Is) {
				go s.recordOwnTurn(ctx, container, guest, turn)
			}
		}
		known = listed
		// A guest is not trusted to set the pace.
		if pace.Sleep(ctx, time.Second) != nil {
			return
		}
	}
}

// recordOwnTurn asks again and again, until the guest no longer lists the turn as waiting for its number.
func (s *Service) recordOwnTurn(ctx context.Context, container string, guest *guestapi.Client, turn guestapi.OwnTurn) {
	for {
		request, err := s.requestToRecord(ctx, container, turn.Conversation)
		if request != nil {
			_, err = s.Temporal.Run(ctx, *request)
		} else if err == nil {
			// The conversation is not this container's, so there is nothing to record.
			return
		}
		if err != nil && ctx.Err() == nil {
			s.Log.Warn("cannot record a turn that an agent began", "container", container, "error", err)
		}
		if pace.Sleep(ctx, 10*time.Second) != nil {
			return
		}
		if waiting, err := engine.OwnTurns(ctx, guest); err == nil && !turn.Is(waiting[turn.Conversation]) {
			return
		}
	}
}

// requestToRecord returns nil unless the conversation belongs to the sandbox that runs in the
// container. So neither a helper container nor a guest that lies can start a turn.
func (s *Service) requestToRecord(ctx context.Context, container, conversationID string) (*wire.Request, error) {
	// What is no UUID names no sandbox.
	id, _ := uuid.Parse(conversationID)
	box := s.Store.Box(records.SandboxOf(id))
	record, err := box.Record(ctx)
	if err != nil || record == nil {
		return nil, err
	}
	isBeingMade := record.Intent != nil && record.Intent.Making.Container == container
	if record.Current.Container != container && !isBeingMade {
		return nil, nil
	}
	conversations, err := box.Conversations(ctx)
	if err != nil {
		return nil, err
	}
	for _, conversation := range conversations {
		if conversation.ID == conversationID {
			return &wire.Request{
				ID:           "auto-agentturn-" + records.NewID(),
				Op:           wire.AgentTurn,
				Sandbox:      record.Name,
				Conversation: conversation.Name,
				Auto:         true,
			}, nil
		}
	}
	return nil, nil
}
