package store

import (
	"context"
	"encoding/json"
	"io"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

// maxTranscriptForPreview bounds what a listing reads of one conversation.
const maxTranscriptForPreview = 128 << 10

// Summarized returns a conversation with its summary. Where the first release left it without one, that is made from
// the last turn.
func (b Box) Summarized(ctx context.Context, c records.Conversation) (records.Conversation, error) {
	if c.HasSummary() {
		return c, nil
	}
	turn, err := b.Turn(ctx, c, c.Turns)
	if err != nil {
		return c, err
	}
	c.Summary = b.summaryAt(ctx, turn)
	return c, nil
}

// summaryAt returns the summary of a conversation whose newest turn this is.
func (b Box) summaryAt(ctx context.Context, turn records.Turn) records.Summary {
	if turn.Preview == "" {
		turn.Preview = b.readPreview(ctx, turn)
	}
	return turn.Summary()
}

// readPreview returns "" for a transcript that is long or cannot be read, since its last message is at its end.
func (b Box) readPreview(ctx context.Context, turn records.Turn) string {
	stored, err := b.OpenTranscript(ctx, turn.Transcript)
	if err != nil {
		return ""
	}
	defer stored.Close()
	events := json.NewDecoder(io.LimitReader(stored, maxTranscriptForPreview))
	var preview transcript.Preview
	for {
		var event sandbox.Event
		if err := events.Decode(&event); err != nil {
			return ""
		}
		if event.Kind == sandbox.EventEnd {
			return preview.String()
		}
		preview.Add(event)
	}
}
