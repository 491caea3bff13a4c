package engine

import (
	"context"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// recordStart stores a workspace that has just been cloned, as the start of its lineage. That is no checkpoint, since
// the operation may yet be undone, and a resume must then not find it.
func recordStart(
	ctx context.Context, guest *guestapi.Client, box store.Box, record records.Sandbox, install checkpoint.Snapshot,
) error {
	// Nothing runs in the sandbox yet, so one pass is one instant. A plain layer needs nothing of the install, so it
	// can give the clone to a workspace on another.
	in := guestapi.PackInput{Tree: workspaceTree(record), Base: install, Format: checkpoint.FormatPlain}
	packed, err := packLayer(ctx, guest, guestapi.Pack, box, in)
	if sandbox.CodeOf(err) == sandbox.CodeFailed {
		return nil // It is over a checkpoint's limits. The sandbox works all the same, and its first checkpoint says so.
	}
	if err != nil {
		return err
	}
	newest, err := box.NewestCheckpoint(ctx, record)
	if err != nil {
		return err
	}
	lineage := records.Lineage{Start: packed.layers, Line: records.NewID()}
	return box.SaveFilling(ctx, record, records.Filling{After: newest.ID, Layers: packed.layers, Lineage: lineage})
}

// recordReturn notes that the workspace goes on from a checkpoint that may not be the newest.
func recordReturn(ctx context.Context, box store.Box, record records.Sandbox, to records.Checkpoint) error {
	newest, err := box.NewestCheckpoint(ctx, record)
	if err != nil {
		return err
	}
	lineage := to.Lineage
	if to.ID != newest.ID {
		lineage = to.Branch(records.NewID())
	}
	return box.SaveFilling(ctx, record, records.Filling{After: newest.ID, Layers: to.Layers, Lineage: lineage})
}

// parentOfNext returns the layers that the workspace's next checkpoint builds on, and its lineage.
func parentOfNext(
	ctx context.Context, box store.Box, record records.Sandbox, newest records.Checkpoint,
) (checkpoint.Snapshot, records.Lineage, error) {
	filling, err := box.Filling(ctx, record)
	if filling.Layers != nil && filling.After == newest.ID {
		return filling.Layers, filling.Lineage, nil
	}
	return newest.Layers, newest.Lineage, err
}
