package store

import (
	"context"

	"github.com/respawn/respawn/sandbox"
)

// WholeTurns is [Box.Whole] for the turns from first to last. Only tests may hold that much.
func (b Box) WholeTurns(ctx context.Context, c Conversation, first, last int) ([]sandbox.Turn, error) {
	records, err := b.Turns(ctx, c, first, last)
	if err != nil {
		return nil, err
	}
	return inParallel(records, func(turn Turn) (sandbox.Turn, error) { return b.Whole(ctx, turn) })
}
