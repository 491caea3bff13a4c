package store

import (
	"context"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// WholeTurns is [Box.TurnWithEvents] for the turns from first to last. Only tests may hold that much.
func (b Box) WholeTurns(ctx context.Context, c records.Conversation, first, last int) ([]sandbox.Turn, error) {
	turns, err := b.Turns(ctx, c, first, last)
	if err != nil {
		return nil, err
	}
	return mapInParallel(turns, func(turn records.Turn) (sandbox.Turn, error) { return b.TurnWithEvents(ctx, turn) })
}

// OpenWithLimit is [Open] with another limit on how long the bucket may stall.
var OpenWithLimit = openWithLimit

// Keys lists a prefix in pages, the first of which has firstPage keys.
func (s *Store) Keys(ctx context.Context, prefix string, firstPage int) (keys []string, err error) {
	err = s.eachObject(ctx, prefix, firstPage, func(o object) (bool, error) {
		keys = append(keys, o.key)
		return true, nil
	})
	return keys, err
}
