package engine

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

// eventWriter numbers a turn's events and writes them to a spool.
type eventWriter struct {
	spool *store.Spool
	// last is the newest event. Its Seq is 0 while there is none.
	last    sandbox.Event
	preview transcript.Preview
}

func (w *eventWriter) add(event sandbox.Event) error {
	event.Seq = w.last.Seq + 1
	event.Edited = false // Only a fork marks text as edited, whatever a guest says.
	w.last = event
	w.preview.Add(event)
	return json.NewEncoder(w.spool).Encode(event)
}

func (w *eventWriter) hasEnded() bool { return w.last.Kind == sandbox.EventEnd }

// saveTranscript stores the events that read gives as the transcript of a conversation's live turn.
// If read fails for good, the turn is stored as far as it got.
func saveTranscript(
	ctx context.Context, box store.Box, conversation records.Conversation, prompt sandbox.Event,
	read func(*eventWriter) error,
) (steps.TurnEnd, error) {
	spool, err := store.NewSpool()
	if err != nil {
		return steps.TurnEnd{}, err
	}
	defer spool.Close()
	events := &eventWriter{spool: spool}
	if err := read(events); err != nil && sandbox.CodeOf(err) == "" {
		return steps.TurnEnd{}, err
	}
	if !events.hasEnded() {
		if err := completeTranscript(ctx, box, conversation, prompt, events); err != nil {
			return steps.TurnEnd{}, err
		}
	}
	transcriptID, err := box.SaveTranscript(ctx, spool)
	if err != nil {
		return steps.TurnEnd{}, err
	}
	// The guest's texts are cut, since they go into Temporal's history.
	return steps.TurnEnd{
		Transcript: transcriptID,
		StopReason: sandbox.StopReason(fmt.Sprintf("%.100s", events.last.StopReason)),
		Error:      fmt.Sprintf("%.2000s", events.last.Text),
		Usage:      plausible(events.last.Usage),
		Preview:    events.preview.String(),
	}, nil
}

// plausible returns a guest's figures, or none if they could make a sum negative, or too large to be stored.
func plausible(usage sandbox.Usage) sandbox.Usage {
	const most = 1e12
	fewestTokens := min(usage.InputTokens, usage.OutputTokens, usage.CachedTokens, usage.CacheWriteTokens)
	mostTokens := max(usage.InputTokens, usage.OutputTokens, usage.CachedTokens, usage.CacheWriteTokens)
	if fewestTokens < 0 || mostTokens > most || usage.CostUSD < 0 || usage.CostUSD > most {
		return sandbox.Usage{}
	}
	return usage
}

// completeTranscript adds what a journal that was cut short lacks: the later events that reached the
// bucket while the turn ran, and then a prompt and an end if there still are none.
func completeTranscript(
	ctx context.Context, box store.Box, conversation records.Conversation, prompt sandbox.Event, events *eventWriter,
) error {
	if err := box.EachLiveEvent(ctx, conversation, events.last.Seq, events.add); err != nil {
		return err
	}
	if events.last.Seq == 0 {
		if err := events.add(prompt); err != nil {
			return err
		}
	}
	if events.hasEnded() {
		return nil
	}
	return events.add(sandbox.Event{
		Kind:       sandbox.EventEnd,
		StopReason: sandbox.Interrupted,
		Text:       errTurnCutShort.Error(),
	})
}
