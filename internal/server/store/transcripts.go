package store

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// SaveTranscript stores a turn's events, a line of JSON each, and returns their checksum.
func (b Box) SaveTranscript(ctx context.Context, events *Spool) (string, error) {
	checksum := events.checksum()
	err := events.save(ctx, b.store, b.key(kindTranscripts, checksum))
	return checksum, err
}

// SaveEvents is [Box.SaveTranscript] for events that are in memory. It numbers them.
func (b Box) SaveEvents(ctx context.Context, events []sandbox.Event) (string, error) {
	spool, err := NewSpool()
	if err != nil {
		return "", err
	}
	defer spool.Close()
	for i, event := range events {
		event.Seq = i + 1
		if err := json.NewEncoder(spool).Encode(event); err != nil {
			return "", err
		}
	}
	return b.SaveTranscript(ctx, spool)
}

// OpenTranscript reads a transcript.
func (b Box) OpenTranscript(ctx context.Context, id string) (io.ReadCloser, error) {
	return b.store.openBlob(ctx, b.key(kindTranscripts, id))
}

// TurnWithEvents returns a turn with its prompt, reply and events, all in memory.
// [Box.ReadTranscript] holds none of them.
func (b Box) TurnWithEvents(ctx context.Context, turn records.Turn) (sandbox.Turn, error) {
	r, err := b.OpenTranscript(ctx, turn.Transcript)
	if err != nil {
		return sandbox.Turn{}, err
	}
	defer r.Close()
	var events []sandbox.Event
	decoder := json.NewDecoder(bufio.NewReader(r))
	for {
		var event sandbox.Event
		err := decoder.Decode(&event)
		if errors.Is(err, io.EOF) {
			return turn.WithEvents(events), nil
		}
		if err != nil {
			return sandbox.Turn{}, err
		}
		events = append(events, event)
	}
}
