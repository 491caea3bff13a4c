package store

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

// Transcript is a turn's events, folded as [sandbox.Fold] does. However long the turn, it keeps in
// memory only where the news of each tool call lies.
type Transcript struct {
	// entries has a line of JSON for each folded event.
	entries transcript.Scratch
	// texts has the events' texts, one after another.
	texts transcript.Scratch
	// news has a line of JSON for each later state of a tool call.
	news transcript.Scratch
	// newsOf is keyed by the checksum of a call's id, which may be long.
	newsOf map[[sha256.Size]byte][]extent
}

// extent is a part of a [Scratch].
type extent struct{ Start, End int64 }

func (e extent) of(s *transcript.Scratch) *io.SectionReader {
	return io.NewSectionReader(s, e.Start, e.End-e.Start)
}

// foldedEvent is a folded event without its text. A tool call is in its first state.
type foldedEvent struct {
	Event sandbox.Event
	Text  extent
}

// ReadTranscript reads a turn's transcript, which the caller must close.
func (b Box) ReadTranscript(ctx context.Context, turn records.Turn) (*Transcript, error) {
	stored, err := b.OpenTranscript(ctx, turn.Transcript)
	if err != nil {
		return nil, err
	}
	defer stored.Close()
	return foldTranscript(ctx, stored)
}

func foldTranscript(ctx context.Context, stored io.Reader) (*Transcript, error) {
	t := &Transcript{newsOf: map[[sha256.Size]byte][]extent{}}
	if err := t.fold(ctx, &eventReader{lines: bufio.NewReaderSize(stored, 16<<10)}); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func (t *Transcript) fold(ctx context.Context, events *eventReader) error {
	// open is the last entry, which the next event may continue.
	var open *foldedEvent
	for ctx.Err() == nil {
		start := t.texts.Size()
		event, err := events.next(&t.texts)
		if errors.Is(err, io.EOF) {
			return t.add(open)
		}
		if err != nil {
			return err
		}
		if open != nil && continues(open.Event, event) {
			open.Event = foldPair(open.Event, event)
			open.Text.End = t.texts.Size()
			continue
		}
		if err := t.add(open); err != nil {
			return err
		}
		open = &foldedEvent{Event: event, Text: extent{start, t.texts.Size()}}
	}
	return context.Cause(ctx)
}

// continues reports whether next is a further piece of a message or a thought.
func continues(event, next sandbox.Event) bool {
	return next.Kind == event.Kind && (event.Kind == sandbox.EventMessage || event.Kind == sandbox.EventThought)
}

// foldPair joins two pieces of one message, or two states of one tool call.
func foldPair(first, second sandbox.Event) sandbox.Event {
	return sandbox.Fold([]sandbox.Event{first, second})[0]
}

func callKey(event sandbox.Event) [sha256.Size]byte { return sha256.Sum256([]byte(event.Tool.ID)) }

// add stores an entry that is complete, if there is one.
func (t *Transcript) add(e *foldedEvent) error {
	if e == nil {
		return nil
	}
	if e.Event.Kind != sandbox.EventTool {
		return json.NewEncoder(&t.entries).Encode(e)
	}
	key := callKey(e.Event)
	earlier, isNews := t.newsOf[key]
	if !isNews {
		t.newsOf[key] = nil
		return json.NewEncoder(&t.entries).Encode(e)
	}
	start := t.news.Size()
	err := json.NewEncoder(&t.news).Encode(e.Event)
	t.newsOf[key] = append(earlier, extent{start, t.news.Size()})
	return err
}

// Each calls visit with each folded event. The event's Text is empty, and text reads it until t is closed.
func (t *Transcript) Each(visit func(event sandbox.Event, text *io.SectionReader) error) error {
	return t.eachEntry(func(e foldedEvent) error {
		event, err := t.lastState(e.Event)
		if err != nil {
			return err
		}
		return visit(event, e.Text.of(&t.texts))
	})
}

// EachText calls visit with the text of each folded event of a kind.
func (t *Transcript) EachText(kind sandbox.EventKind, visit func(text *io.SectionReader) error) error {
	return t.eachEntry(func(e foldedEvent) error {
		if e.Event.Kind != kind {
			return nil
		}
		return visit(e.Text.of(&t.texts))
	})
}

// Prompt returns the turn's prompt, which is as small as prompts must be.
func (t *Transcript) Prompt() (string, error) {
	var prompt []byte
	err := t.EachText(sandbox.EventPrompt, func(text *io.SectionReader) (err error) {
		prompt, err = io.ReadAll(text)
		return err
	})
	return string(prompt), err
}

func (t *Transcript) eachEntry(visit func(foldedEvent) error) error {
	decoder := json.NewDecoder(t.entries.Reader())
	for {
		var e foldedEvent
		err := decoder.Decode(&e)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := visit(e); err != nil {
			return err
		}
	}
}

// lastState returns a tool call with all the news of it, and any other event as it is.
func (t *Transcript) lastState(event sandbox.Event) (sandbox.Event, error) {
	if event.Kind != sandbox.EventTool {
		return event, nil
	}
	for _, at := range t.newsOf[callKey(event)] {
		var news sandbox.Event
		if err := json.NewDecoder(at.of(&t.news)).Decode(&news); err != nil {
			return event, err
		}
		event = foldPair(event, news)
	}
	return event, nil
}

// Close discards the transcript.
func (t *Transcript) Close() error {
	return errors.Join(t.entries.Close(), t.texts.Close(), t.news.Close())
}
