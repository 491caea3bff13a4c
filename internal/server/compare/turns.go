package compare

import (
	"context"
	"slices"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/server/project"
	"github.com/respawn/respawn/internal/server/project/patch"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
)

// Turns is what some turns in a row have changed, apart from whatever happened between them.
type Turns struct {
	// Before is the project at the start of the first, and After at the end of the last.
	Before, After *project.Listing
	// Last is the checkpoint of the last.
	Last    records.Checkpoint
	touched map[changes.Path]bool
}

// ReadTurns reads the checkpoints of a conversation's turns, from first to its last.
func ReadTurns(ctx context.Context, box store.Box, c records.Conversation, first int) (Turns, error) {
	turns := Turns{touched: map[changes.Path]bool{}}
	for number := first; number <= c.Turns; number++ {
		end, err := box.CheckpointOfTurn(ctx, c, number)
		if err != nil {
			return Turns{}, err
		}
		listings, err := ReadListings(ctx, In(box, end.Before), In(box, end.Layers))
		if err != nil {
			return Turns{}, err
		}
		if number == first {
			turns.Before = listings[0]
		}
		turns.After = listings[1]
		turns.Last = end
		comparison := project.Compare(listings[0], listings[1])
		for _, change := range slices.Concat(comparison.Changes, comparison.Hidden) {
			turns.touched[change.Path] = true
		}
	}
	return turns, nil
}

// DiffFrom returns what became of the files that the turns touched, since an earlier listing. The caller must close it.
func (t Turns) DiffFrom(earlier *project.Listing) (*patch.Diff, error) {
	return patch.NewOf(earlier, t.After, t.touched)
}
