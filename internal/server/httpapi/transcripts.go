package httpapi

import (
	"bufio"
	"context"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/transcript"
)

// The routes in this file stream their answers, so that their memory does not grow with a transcript.

func (s *Server) log(ctx context.Context, in *ConversationPath, x exchange) error {
	t, err := s.thread(ctx, *in)
	if err != nil {
		return err
	}
	return x.writeBuffered(func(out *bufio.Writer) error {
		w := newTurnWriter(out)
		w.writeRaw("[")
		separator := ""
		err := t.box.EachTurn(ctx, t.Conversation, 1, t.Turns, func(turn records.Turn, events *store.Transcript) error {
			w.writeRaw(separator)
			separator = ","
			return w.writeTurn(turn, events)
		})
		if err != nil {
			return err
		}
		w.writeRaw("]\n")
		return nil
	})
}

func (s *Server) turn(ctx context.Context, in *TurnPath, x exchange) error {
	t, err := s.thread(ctx, in.ConversationPath)
	if err != nil {
		return err
	}
	turn, err := t.box.Turn(ctx, t.Conversation, in.Turn)
	if err != nil {
		return err
	}
	events, err := t.box.ReadTranscript(ctx, turn)
	if err != nil {
		return err
	}
	defer events.Close()
	return x.writeBuffered(func(out *bufio.Writer) error {
		if err := newTurnWriter(out).writeTurn(turn, events); err != nil {
			return err
		}
		return out.WriteByte('\n')
	})
}

type editableInput struct {
	ConversationPath
	At int `query:"at" default:"-1" doc:"The last turn; by default the newest"`
}

func (s *Server) editable(ctx context.Context, in *editableInput, x exchange) error {
	t, err := s.thread(ctx, in.ConversationPath)
	if err != nil {
		return err
	}
	last := in.At
	if last < 0 {
		last = t.Turns
	}
	if last > t.Turns {
		// The store says that there is no such turn, and does so here before the answer has begun.
		_, err := t.box.Turn(ctx, t.Conversation, last)
		return err
	}
	return x.writeBuffered(func(out *bufio.Writer) error {
		if _, err := out.WriteString(transcript.Instructions); err != nil {
			return err
		}
		return t.box.EachTurn(ctx, t.Conversation, 1, last, func(turn records.Turn, events *store.Transcript) error {
			return transcript.WriteTurn(out, turn.Turn.Turn, events.Each)
		})
	})
}
