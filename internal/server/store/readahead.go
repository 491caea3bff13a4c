package store

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/respawn/respawn/internal/server/records"
)

const (
	// turnsAhead is how many turns are fetched ahead of the one being visited. It is above parallel
	// because a slow fetch keeps those behind it from giving up their places.
	turnsAhead = 2 * parallel
	// maxFetched is the most that is held of a transcript, compressed. A larger one is read when its time comes.
	maxFetched = 256 << 10
)

// EachTurn calls visit with the turns from first to last, in order. A transcript is closed when visit returns.
func (b Box) EachTurn(ctx context.Context, c records.Conversation, first, last int, visit func(records.Turn, *Transcript) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var fetches []chan fetchedTurn
	for n := first; n <= last; n++ {
		for ahead := n + len(fetches); ahead <= last && len(fetches) < turnsAhead; ahead++ {
			fetch := make(chan fetchedTurn, 1)
			fetches = append(fetches, fetch)
			go func() { fetch <- b.fetchTurn(ctx, c, ahead) }()
		}
		if err := b.visitFetched(ctx, <-fetches[0], visit); err != nil {
			return err
		}
		fetches = fetches[1:]
	}
	return nil
}

type fetchedTurn struct {
	turn records.Turn
	// compressed is nil for a transcript that is over maxFetched.
	compressed []byte
	err        error
}

func (b Box) fetchTurn(ctx context.Context, c records.Conversation, n int) fetchedTurn {
	turn, err := b.Turn(ctx, c, n)
	if err != nil {
		return fetchedTurn{err: err}
	}
	stored, err := b.store.open(ctx, b.key(transcripts, turn.Transcript))
	if err != nil {
		return fetchedTurn{err: err}
	}
	defer stored.Close()
	compressed, err := io.ReadAll(io.LimitReader(stored, maxFetched+1))
	if err != nil {
		return fetchedTurn{err: fmt.Errorf("the bucket cannot be read: %w", err)}
	}
	if len(compressed) > maxFetched {
		return fetchedTurn{turn: turn}
	}
	return fetchedTurn{turn: turn, compressed: compressed}
}

func (b Box) visitFetched(ctx context.Context, fetched fetchedTurn, visit func(records.Turn, *Transcript) error) error {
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
	key := b.key(transcripts, fetched.turn.Transcript)
	stored, err := decompress(key, io.NopCloser(bytes.NewReader(fetched.compressed)))
	if err != nil {
		return nil, err
	}
	return foldTranscript(ctx, stored)
}
