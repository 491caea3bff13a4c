package store

import (
	"bytes"
	"context"
	"io"

	"github.com/respawn/respawn/internal/server/records"
)

const (
	// turnsAhead is how many turns are fetched ahead of the one being visited. It is more than
	// parallelRequests because turns that are fetched keep their places while an earlier one is slow.
	turnsAhead = 2 * parallelRequests
	// maxFetchedBytes is the largest compressed transcript that is fetched ahead. A larger one is read
	// when it is visited.
	maxFetchedBytes = 256 << 10
)

// turnVisitor is given a turn's record and its transcript, which is closed when it returns.
type turnVisitor = func(records.Turn, *Transcript) error

// EachTurn calls visit with the turns from first to last, in order.
func (b Box) EachTurn(ctx context.Context, c records.Conversation, first, last int, visit turnVisitor) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var fetches []<-chan fetchedTurn // The first is that of the turn to visit next.
	nextToFetch := first
	for n := first; n <= last; n++ {
		for nextToFetch <= last && len(fetches) < turnsAhead {
			fetches = append(fetches, b.startFetch(ctx, c, nextToFetch))
			nextToFetch++
		}
		fetched := <-fetches[0]
		fetches = fetches[1:]
		if err := b.visitFetched(ctx, fetched, visit); err != nil {
			return err
		}
	}
	return nil
}

func (b Box) startFetch(ctx context.Context, c records.Conversation, n int) <-chan fetchedTurn {
	result := make(chan fetchedTurn, 1)
	go func() { result <- b.fetchTurn(ctx, c, n) }()
	return result
}

type fetchedTurn struct {
	turn records.Turn
	// compressed is nil for a transcript that is over maxFetchedBytes.
	compressed []byte
	err        error
}

func (b Box) fetchTurn(ctx context.Context, c records.Conversation, n int) fetchedTurn {
	turn, err := b.Turn(ctx, c, n)
	if err != nil {
		return fetchedTurn{err: err}
	}
	stored, err := b.store.open(ctx, b.key(kindTranscripts, turn.Transcript))
	if err != nil {
		return fetchedTurn{err: err}
	}
	defer stored.Close()
	compressed, err := io.ReadAll(io.LimitReader(stored, maxFetchedBytes+1))
	if err != nil {
		return fetchedTurn{err: cannotRead(err)}
	}
	if len(compressed) > maxFetchedBytes {
		return fetchedTurn{turn: turn}
	}
	return fetchedTurn{turn: turn, compressed: compressed}
}

func (b Box) visitFetched(ctx context.Context, fetched fetchedTurn, visit turnVisitor) error {
	if fetched.err != nil {
		return fetched.err
	}
	transcript, err := b.readFetched(ctx, fetched)
	if err != nil {
		return err
	}
	defer transcript.Close()
	return visit(fetched.turn, transcript)
}

func (b Box) readFetched(ctx context.Context, fetched fetchedTurn) (*Transcript, error) {
	if fetched.compressed == nil {
		return b.ReadTranscript(ctx, fetched.turn)
	}
	key := b.key(kindTranscripts, fetched.turn.Transcript)
	stored, err := newBlobReader(key, io.NopCloser(bytes.NewReader(fetched.compressed)))
	if err != nil {
		return nil, err
	}
	return foldTranscript(ctx, stored)
}
