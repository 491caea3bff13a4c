package store

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

// Transcript is a turn's events, folded as [sandbox.Fold] does. However long the turn, it keeps in
// memory only the positions of the updates to each tool call.
type Transcript struct {
	// entries has a line of JSON for each folded event.
	entries transcript.Scratch
	// texts has the events' texts, one after another.
	texts transcript.Scratch
	// updates has a line of JSON for each later state of a tool call.
	updates transcript.Scratch
	// updatesByCall says where in updates each tool call's are. It has a key for every call that was seen.
	updatesByCall map[callKey][]extent
}

// callKey is the checksum of a tool call's id, which may be long.
type callKey [sha256.Size]byte

func callKeyOf(event sandbox.Event) callKey { return sha256.Sum256([]byte(event.Tool.ID)) }

// extent is a part of a [transcript.Scratch].
type extent struct{ Start, End int64 }

func (e extent) in(s *transcript.Scratch) *io.SectionReader {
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
	t := &Transcript{updatesByCall: map[callKey][]extent{}}
	events := &eventReader{lines: bufio.NewReaderSize(stored, 16<<10)}
	if err := t.fold(ctx, events); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func (t *Transcript) fold(ctx context.Context, events *eventReader) error {
	// current is the last entry, which the next event may continue.
	var current *foldedEvent
	for ctx.Err() == nil {
		start := t.texts.Size()
		event, err := events.next(&t.texts)
		if errors.Is(err, io.EOF) {
			return t.add(current)
		}
		if err != nil {
			return err
		}
		if current != nil && continues(current.Event, event) {
			current.Event = foldPair(current.Event, event)
			current.Text.End = t.texts.Size()
			continue
		}
		if err := t.add(current); err != nil {
			return err
		}
		current = &foldedEvent{Event: event, Text: extent{Start: start, End: t.texts.Size()}}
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

// add stores a complete entry, or an update if it is a later state of a tool call. For nil it does nothing.
func (t *Transcript) add(e *foldedEvent) error {
	if e == nil {
		return nil
	}
	if e.Event.Kind != sandbox.EventTool {
		return json.NewEncoder(&t.entries).Encode(e)
	}
	key := callKeyOf(e.Event)
	earlier, seen := t.updatesByCall[key]
	if !seen {
		t.updatesByCall[key] = nil
		return json.NewEncoder(&t.entries).Encode(e)
	}
	start := t.updates.Size()
	err := json.NewEncoder(&t.updates).Encode(e.Event)
	t.updatesByCall[key] = append(earlier, extent{Start: start, End: t.updates.Size()})
	return err
}

// Each calls visit with each folded event. The event's Text is empty, and text reads it until t is closed.
func (t *Transcript) Each(visit func(event sandbox.Event, text *io.SectionReader) error) error {
	return t.eachEntry(func(e foldedEvent) error {
		event, err := t.lastState(e.Event)
		if err != nil {
			return err
		}
		return visit(event, e.Text.in(&t.texts))
	})
}

// EachText calls visit with the text of each folded event of a kind.
func (t *Transcript) EachText(kind sandbox.EventKind, visit func(text *io.SectionReader) error) error {
	return t.eachEntry(func(e foldedEvent) error {
		if e.Event.Kind != kind {
			return nil
		}
		return visit(e.Text.in(&t.texts))
	})
}

// Prompt returns the turn's prompt. A prompt's size is limited, so it may be held in memory.
func (t *Transcript) Prompt() (string, error) {
	var prompt []byte
	err := t.EachText(sandbox.EventPrompt, func(text *io.SectionReader) (err error) {
		prompt, err = io.ReadAll(text)
		return err
	})
	return string(prompt), err
}

// WriteReply writes the agent's messages, with an empty line between them.
func (t *Transcript) WriteReply(w io.Writer) error {
	separator := ""
	return t.EachText(sandbox.EventMessage, func(message *io.SectionReader) error {
		_, err := io.Copy(w, io.MultiReader(strings.NewReader(separator), message))
		separator = "\n\n"
		return err
	})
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

// lastState returns a tool call with all its updates applied, and any other event as it is.
func (t *Transcript) lastState(event sandbox.Event) (sandbox.Event, error) {
	if event.Kind != sandbox.EventTool {
		return event, nil
	}
	for _, position := range t.updatesByCall[callKeyOf(event)] {
		var update sandbox.Event
		if err := json.NewDecoder(position.in(&t.updates)).Decode(&update); err != nil {
			return event, err
		}
		event = foldPair(event, update)
	}
	return event, nil
}

// Close discards the transcript.
func (t *Transcript) Close() error {
	return errors.Join(t.entries.Close(), t.texts.Close(), t.updates.Close())
}
