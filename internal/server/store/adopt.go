package store

import (
	"context"
	"slices"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// TakeCheckpoints brings checkpoints over from a sandbox that began as a copy of the checkpoint with baseID. They keep
// their ids, and descend from that one, so each working tree keeps its base. The first of their turns is taken to have
// begun with the files of own, so that a rewind of that turn brings those back.
func (b Box) TakeCheckpoints(
	ctx context.Context, from Box, taken []records.Checkpoint, baseID string, own records.Checkpoint,
) error {
	base, err := b.Checkpoint(ctx, baseID)
	if err != nil && sandbox.CodeOf(err) == "" {
		return err
	}
	// Without the base, every layer is copied, and a working tree's base only falls further back.
	had := slices.Concat(base.AllLayers(), own.Layers)
	firstTurn := slices.IndexFunc(taken, func(c records.Checkpoint) bool { return c.Cause == sandbox.CauseTurn })
	for i, c := range taken {
		if i == firstTurn && own.Layers != nil {
			c.Before = own.Layers
		}
		lacking := checkpoint.Snapshot{}.Union(c.AllLayers())
		lacking = slices.DeleteFunc(lacking, func(layer checkpoint.Layer) bool { return slices.Contains(had, layer) })
		if err := b.takeLayers(ctx, from, lacking, c.Layers); err != nil {
			return err
		}
		had = append(had, lacking...)
		c.Bytes = lacking.WithoutInstall().Size()
		if base.ID != "" {
			c.Lineage = c.Lineage.After(base)
		}
		if err := b.SaveCheckpoint(ctx, c); err != nil {
			return err
		}
	}
	return nil
}
