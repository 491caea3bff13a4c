package activities

import (
	"context"
	"slices"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// PlanBisect lists the states of the files that a bisect can try.
func (a *Activities) PlanBisect(ctx context.Context, in steps.BisectInput) (steps.BisectPlan, error) {
	box := a.store.Box(in.Record.ID)
	checkpoints, err := box.Checkpoints(ctx)
	if err != nil {
		return steps.BisectPlan{}, err
	}
	byID := map[string]records.Checkpoint{}
	for _, c := range checkpoints {
		byID[c.ID] = c
	}
	// The turn after the last is read too, since its start may stand in for a checkpoint that is not kept.
	turns, err := box.Turns(ctx, in.Conversation, max(in.Good, 1), min(in.Bad+1, in.Conversation.Turns))
	if err != nil {
		return steps.BisectPlan{}, err
	}
	ends := map[int]records.Checkpoint{}
	for _, turn := range turns {
		ends[turn.Turn.Turn] = byID[turn.Checkpoint]
	}
	return planBisect(ends, in.Good, in.Bad), nil
}

// planBisect takes the checkpoints that are kept, by their turns.
func planBisect(ends map[int]records.Checkpoint, first, last int) steps.BisectPlan {
	var plan steps.BisectPlan
	// previous has the files after the turn before, or is nil if those are not kept.
	var previous checkpoint.Snapshot
	for turn := first; turn <= last; turn++ {
		files, layers := filesAfter(ends, turn)
		switch {
		case layers == nil:
			plan.NotKept = withTurn(plan.NotKept, turn)
		case slices.Equal(layers, previous):
			plan.States[len(plan.States)-1].Turns.Last = turn
		default:
			before := ends[turn].Before
			plan.States = append(plan.States, steps.FilesState{
				Turns:      sandbox.Range{First: turn, Last: turn},
				Files:      files,
				AfterEdits: before != nil && previous != nil && !slices.Equal(before, previous),
			})
		}
		previous = layers
	}
	return plan
}

// filesAfter returns the workspace at the end of a turn, or else at the start of the next. With neither it is empty.
func filesAfter(ends map[int]records.Checkpoint, turn int) (wire.Files, checkpoint.Snapshot) {
	if end := ends[turn]; end.Layers != nil {
		return wire.Files{Checkpoint: end.ID}, end.Layers
	}
	next := ends[turn+1]
	return wire.Files{Checkpoint: next.ID, BeforeTurn: true}, next.Before
}

// withTurn adds a turn that comes after all those of some ranges.
func withTurn(ranges []sandbox.Range, turn int) []sandbox.Range {
	if last := len(ranges) - 1; last >= 0 && ranges[last].Last == turn-1 {
		ranges[last].Last = turn
		return ranges
	}
	return append(ranges, sandbox.Range{First: turn, Last: turn})
}
