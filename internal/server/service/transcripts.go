package service

import (
	"bufio"
	"context"
	"io"
	"strings"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

// Transcript is a turn's events, as [sandbox.Fold] gives them. Their text may be too long to hold in
// memory, so it comes as readers.
type Transcript interface {
	Prompt() (string, error)
	Each(visit func(event sandbox.Event, text *io.SectionReader) error) error
	EachText(kind sandbox.EventKind, visit func(text *io.SectionReader) error) error
	WriteReply(w io.Writer) error
}

// TurnVisitor gets a turn without its prompt, reply and events. Those are in the transcript, which
// can be read until the visitor returns.
type TurnVisitor func(turn sandbox.Turn, events Transcript) error

// EachTurn visits a conversation's turns in order.
func (s *Service) EachTurn(ctx context.Context, ref sandbox.Ref, visit TurnVisitor) error {
	t, err := s.findThread(ctx, ref)
	if err != nil {
		return err
	}
	return t.eachTurn(ctx, t.conversation.Turns, visit)
}

func (t thread) eachTurn(ctx context.Context, last int, visit TurnVisitor) error {
	return t.box.EachTurn(ctx, t.conversation, 1, last, func(turn records.Turn, events *store.Transcript) error {
		return visit(turn.Turn, events)
	})
}

// Turn visits one turn.
func (s *Service) Turn(ctx context.Context, ref sandbox.Ref, number int, visit TurnVisitor) error {
	t, err := s.findThread(ctx, ref)
	if err != nil {
		return err
	}
	turn, err := t.box.Turn(ctx, t.conversation, number)
	if err != nil {
		return err
	}
	events, err := t.box.ReadTranscript(ctx, turn)
	if err != nil {
		return err
	}
	defer events.Close()
	return visit(turn.Turn, events)
}

// readReply returns a turn with its prompt and reply, and without its events.
func (s *Service) readReply(ctx context.Context, ref sandbox.Ref, number int) (sandbox.Turn, error) {
	var found sandbox.Turn
	err := s.Turn(ctx, ref, number, func(turn sandbox.Turn, events Transcript) (err error) {
		found = turn
		if found.Prompt, err = events.Prompt(); err != nil {
			return err
		}
		var reply strings.Builder
		err = events.WriteReply(&reply)
		found.Reply = reply.String()
		return err
	})
	return found, err
}

// WriteEditable writes the turns up to last, or all if that is negative, as text that a fork takes after editing.
func (s *Service) WriteEditable(ctx context.Context, w *bufio.Writer, ref sandbox.Ref, last int) error {
	t, err := s.findThread(ctx, ref)
	if err != nil {
		return err
	}
	if last < 0 {
		last = t.conversation.Turns
	}
	if last > t.conversation.Turns {
		return t.errNoTurn(ctx, last)
	}
	if _, err := w.WriteString(transcript.Instructions); err != nil {
		return err
	}
	return t.eachTurn(ctx, last, func(turn sandbox.Turn, events Transcript) error {
		return transcript.WriteTurn(w, turn.Turn, events.Each)
	})
}

// errNoTurn has the store say that a turn past the last does not exist.
func (t thread) errNoTurn(ctx context.Context, number int) error {
	_, err := t.box.Turn(ctx, t.conversation, number)
	return err
}
