package activities

import (
	"context"

	"github.com/respawn/respawn/internal/server/steps"
)

// PlanRewind works out what a rewind does. If the checkpoint to go back to was thinned, it writes its record again.
func (a *Activities) PlanRewind(ctx context.Context, in steps.RewindInput) (steps.RewindPlan, error) {
	box := a.store.Box(in.Record.ID)
	rewind, err := box.PlanRewind(ctx, in.Record, in.Conversation, in.To, in.KeepFiles)
	if err != nil {
		return steps.RewindPlan{}, err
	}
	if rewind.FilesWereThinned {
		if err := box.SaveCheckpoint(ctx, rewind.Files); err != nil {
			return steps.RewindPlan{}, err
		}
	}
	return steps.RewindPlan{
		RewindPlan:   rewind.RewindPlan,
		Conversation: rewind.Conversation,
		Checkpoint:   rewind.Files.ID,
		Generation:   rewind.Generation,
		Newest:       rewind.Newest.Checkpoint,
	}, nil
}
