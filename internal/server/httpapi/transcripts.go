package httpapi

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/respawn/respawn/internal/server/service"
	"github.com/respawn/respawn/sandbox"
)

// addTranscripts adds routes that stream their answers, so that their memory does not grow with a transcript.
func (s *Server) addTranscripts() {
	const get = "GET " + conversationRoute
	addJSONStream[[]sandbox.Turn](s, get+"/turns", "A transcript (log)", serveTurns)
	addJSONStream[sandbox.Turn](s, "GET "+turnRoute, "One turn", serveTurn)
	addStream(s, "GET "+turnRoute+"/events", "A turn's events, as they come", "text/event-stream", serveEvents)
	addStream(s, get+"/editable", "A thread as text to edit", plainText, serveEditable)
	addStream(s, get+"/diff", "What changed, as a patch", "text/x-diff", serveDiff)
	addJSONStream[sandbox.DiffStat](s, get+"/diff-stat", "What changed, as counts of lines", serveDiffStat)
}

func serveTurns(ctx context.Context, in *ConversationPath, x exchange) error {
	return x.streamBuffered(func(out *bufio.Writer) error {
		w := newTurnWriter(out)
		w.writeRaw("[")
		separator := ""
		err := x.service.EachTurn(ctx, in.ref(), func(turn sandbox.Turn, events service.Transcript) error {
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

func serveTurn(ctx context.Context, in *TurnPath, x exchange) error {
	return x.streamBuffered(func(out *bufio.Writer) error {
		if err := x.service.Turn(ctx, in.ref(), in.Turn, newTurnWriter(out).writeTurn); err != nil {
			return err
		}
		return out.WriteByte('\n')
	})
}

type eventsInput struct {
	TurnPath
	LastEventID int `header:"Last-Event-ID" doc:"The seq of the last event that the client has"`
	After       int `query:"after" doc:"The same, for a client that cannot set a header"`
}

func serveEvents(ctx context.Context, in *eventsInput, x exchange) error {
	feed, err := x.service.Events(ctx, in.ref(), in.Turn)
	if err != nil {
		return err
	}
	x.w.Header().Set("Cache-Control", "no-store")
	return x.stream(func(w io.Writer) error {
		if err := startAnswer(w); err != nil {
			return err
		}
		return feed.Follow(ctx, max(in.LastEventID, in.After), func(event sandbox.Event) error {
			data, err := json.Marshal(event)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(w, "id: %d\ndata: %s\n\n", event.Seq, data)
			return err
		})
	})
}

type editableInput struct {
	ConversationPath
	At int `query:"at" default:"-1" doc:"The last turn; by default the newest"`
}

func serveEditable(ctx context.Context, in *editableInput, x exchange) error {
	return x.streamBuffered(func(out *bufio.Writer) error { return x.service.WriteEditable(ctx, out, in.ref(), in.At) })
}
