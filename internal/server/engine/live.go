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

// The events of a turn are copied to the bucket in batches while it runs, so that they survive the
// loss of its host.
const (
	// liveBatchInterval is how long an event may wait to be stored.
	liveBatchInterval = 2 * time.Second
	// liveBatchBytes is the size at which a batch is stored without waiting.
	liveBatchBytes = 4 << 20
	// shortTurn is the length below which nothing is stored of a turn until it has ended.
	shortTurn = liveBatchInterval / 2
)

// saveLiveEventsOfLongTurn is [Engine.saveLiveEvents] at no cost to a short turn. It tries again until
// it succeeds, and so outlasts an outage of the bucket.
func (e *Engine) saveLiveEventsOfLongTurn(
	ctx context.Context, guest *guestapi.Client, record records.Sandbox, conversation records.Conversation,
) {
	for pace.Sleep(ctx, shortTurn) == nil {
		if err := e.saveLiveEvents(ctx, guest, record, conversation); err == nil {
			return
		}
	}
}

// saveLiveEvents stores a turn's events as they come, from the first that the bucket lacks. It returns
// once the journal has ended or broken off.
func (e *Engine) saveLiveEvents(
	ctx context.Context, guest *guestapi.Client, record records.Sandbox, conversation records.Conversation,
) error {
	box := e.Store.Box(record.ID)
	lastStored, err := box.LastLiveEvent(ctx, conversation)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events := eventsAfter(ctx, guest, conversation, lastStored)
	ticker := time.NewTicker(liveBatchInterval)
	defer ticker.Stop()
	for {
		batch, more := nextBatch(events, ticker.C)
		if len(batch) > 0 {
			if err := box.SaveLiveEvents(ctx, conversation, batch); err != nil {
				return err
			}
		}
		if !more {
			return nil
		}
	}
}

// eventsAfter sends the events of a live turn that come after the one numbered seq.
func eventsAfter(
	ctx context.Context, guest *guestapi.Client, conversation records.Conversation, seq int,
) <-chan sandbox.Event {
	events := make(chan sandbox.Event)
	send := func(event sandbox.Event) error {
		if event.Seq > seq {
			select {
			case events <- event:
			case <-ctx.Done():
			}
		}
		return ctx.Err()
	}
	go func() {
		defer close(events)
		// A journal that breaks off is no failure here: the events before the break are still worth storing.
		_ = FollowJournal(ctx, guest, conversation, send)
	}()
	return events
}

// nextBatch gathers events until the batch is due or full, and reports whether more may come.
func nextBatch(events <-chan sandbox.Event, due <-chan time.Time) (batch []sandbox.Event, more bool) {
	size := 0
	for size < liveBatchBytes {
		select {
		case event, open := <-events:
			if !open {
				return batch, false
			}
			encoded, _ := json.Marshal(event) // It was just decoded, so it can be encoded.
			batch = append(batch, event)
			size += len(encoded)
		case <-due:
			return batch, true
		}
	}
	return batch, true
}
