package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/respawn/respawn/internal/agents/portable"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

// parallelTurns is how many of an import's turns are on their way to the bucket at once.
const parallelTurns = 8

// importWriter stores the turns of a session file.
type importWriter struct {
	box       store.Box
	sessionID string
	by        records.Owner
	// conversation counts the turns that have been read so far.
	conversation records.Conversation
	// open is the turn that is being read, or nil between turns.
	open   *importedTurn
	saving *errgroup.Group
}

// importedTurn is a turn whose events are in a spool, so that it is never whole in memory.
type importedTurn struct {
	record  records.Turn
	events  *store.Spool
	preview transcript.Preview
	lastSeq int
	size    int
}

// writeTurns returns how many lines of the file were damaged.
func (w *importWriter) writeTurns(ctx context.Context, session portable.Session) (int, error) {
	w.saving, ctx = errgroup.WithContext(ctx)
	w.saving.SetLimit(parallelTurns)
	damaged, readErr := session.EachEvent(func(event sandbox.Event, at time.Time) error {
		return w.add(ctx, event, cmp.Or(at, w.conversation.CreatedAt))
	})
	if w.open != nil {
		_ = w.open.events.Close() // Only a failure leaves a turn open, and that is the one to report.
	}
	if err := w.saving.Wait(); err != nil {
		return damaged, err
	}
	return damaged, readErr
}

func (w *importWriter) add(ctx context.Context, event sandbox.Event, at time.Time) error {
	if w.open == nil {
		if err := w.beginTurn(event, at); err != nil {
			return err
		}
	}
	for _, bounded := range transcript.Bound(event) {
		if err := w.open.write(bounded); err != nil {
			return err
		}
	}
	if event.Kind == sandbox.EventEnd {
		w.endTurn(ctx)
		return ctx.Err()
	}
	// The line that shows a turn's end may be the next prompt's, so its time does not count.
	w.open.record.EndedAt = at
	return nil
}

func (w *importWriter) beginTurn(first sandbox.Event, at time.Time) error {
	events, err := store.NewSpool()
	if err != nil {
		return err
	}
	w.open = &importedTurn{events: events}
	w.open.record.Turn = sandbox.Turn{
		Origin:       sandbox.OriginImport,
		By:           w.by.String(),
		ACPSessionID: w.sessionID,
		Memory:       sandbox.Native,
		StartedAt:    at,
	}
	if w.conversation.Turns == 0 {
		w.open.record.Memory = sandbox.Fresh
	}
	if first.Kind != sandbox.EventPrompt {
		return w.open.write(sandbox.Event{Kind: sandbox.EventPrompt, Text: guestapi.OwnTurnPrompt})
	}
	w.conversation.Title = cmp.Or(w.conversation.Title, transcript.Title(first.Text))
	return nil
}

// write leaves out what is past the limit on a turn, but for its end. The agent's own session has all of it.
func (t *importedTurn) write(event sandbox.Event) error {
	event.Seq = t.lastSeq + 1
	line, err := json.Marshal(event)
	if err != nil {
		return err
	}
	t.preview.Add(event)
	t.size += len(line)
	if event.Kind == sandbox.EventEnd {
		t.record.StopReason, t.record.Error, t.record.Usage = event.StopReason, event.Text, event.Usage
	} else if t.size > sandbox.MaxTurnBytes {
		return nil
	}
	t.lastSeq++
	_, err = t.events.Write(append(line, '\n'))
	return err
}

// endTurn sends the open turn on its way to the bucket.
func (w *importWriter) endTurn(ctx context.Context) {
	turn := w.open
	w.open = nil
	turn.record.Preview = turn.preview.String()
	w.conversation, turn.record = w.conversation.WithTurn(turn.record)
	conversation := w.conversation
	w.saving.Go(func() (err error) {
		defer turn.events.Close()
		if turn.record.Transcript, err = w.box.SaveTranscript(ctx, turn.events); err != nil {
			return err
		}
		return w.box.SaveTurn(ctx, conversation, turn.record)
	})
}

// attachBlob gives the session blob to the conversation and its last turn. It knows too much for an earlier one.
func (w *importWriter) attachBlob(ctx context.Context, blob records.SessionBlob) error {
	last, err := w.box.Turn(ctx, w.conversation, w.conversation.Turns)
	if err != nil {
		return err
	}
	w.conversation.Session = blob
	last.Session = blob
	return w.box.SaveTurn(ctx, w.conversation, last)
}
