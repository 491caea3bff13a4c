package engine

import (
	"context"
	"encoding/json"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

const (
	// liveEvery is how long the events of a live turn may wait to be stored, and livePiece how many
	// bytes of them.
	liveEvery = 2 * time.Second
	livePiece = 4 << 20
)

// keepEvents stores a turn's events in pieces as they come, and returns once the journal has ended
// or broken off. It goes on from those that are stored.
func (e *Engine) keepEvents(ctx context.Context, guest *guestapi.Client, r records.Sandbox, c records.Conversation) error {
	box := e.Store.Box(r.ID)
	stored, err := box.LastLiveEvent(ctx, c)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events := eventsAfter(ctx, guest, c, stored)
	ticker := time.NewTicker(liveEvery)
	defer ticker.Stop()
	for more := true; more; {
		var piece []sandbox.Event
		if piece, more = nextPiece(events, ticker.C); len(piece) == 0 {
			continue
		}
		if err := box.SaveLiveEvents(ctx, c, piece); err != nil {
			return err
		}
	}
	return nil
}

func eventsAfter(ctx context.Context, guest *guestapi.Client, c records.Conversation, seq int) <-chan sandbox.Event {
	events := make(chan sandbox.Event)
	go func() {
		defer close(events)
		_ = FollowJournal(ctx, guest, c, func(event sandbox.Event) error { // what came before a break is kept
			if event.Seq > seq {
				select {
				case events <- event:
				case <-ctx.Done():
				}
			}
			return ctx.Err()
		})
	}()
	return events
}

// nextPiece gathers events until they are due or many, and reports whether more may come.
func nextPiece(events <-chan sandbox.Event, due <-chan time.Time) (piece []sandbox.Event, more bool) {
	for size := 0; size < livePiece; {
		select {
		case event, open := <-events:
			if !open {
				return piece, false
			}
			line, _ := json.Marshal(event) // it was just parsed
			piece, size = append(piece, event), size+len(line)
		case <-due:
			return piece, true
		}
	}
	return piece, true
}

// keepEventsOfLongTurn is [Engine.keepEvents] at no cost to a turn that soon ends. It outlasts an outage of the bucket.
func (e *Engine) keepEventsOfLongTurn(ctx context.Context, guest *guestapi.Client, r records.Sandbox, c records.Conversation) {
	for pace.Sleep(ctx, liveEvery/2) == nil {
		if e.keepEvents(ctx, guest, r, c) == nil {
			return
		}
	}
}
