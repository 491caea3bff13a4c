package activities

import (
	"context"
	"errors"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// Clone fills a new workspace from the spec's repository.
func (a *Activities) Clone(ctx context.Context, in steps.CloneInput) (steps.CloneResult, error) {
	cloned, err := a.engine.Clone(ctx, in)
	if err != nil || cloned.InstallKey == "" {
		return cloned, err
	}
	// The request could not be checked for this, since the script may be the repository's own.
	return cloned, a.fleet.RequireFeature(ctx, records.FeatureInstalls)
}

// RestoreWorkspace fills a new workspace from the newest checkpoint that is not damaged.
func (a *Activities) RestoreWorkspace(ctx context.Context, record records.Sandbox) (steps.RestoreResult, error) {
	return a.engine.RestoreWorkspace(ctx, record)
}

// OverwriteWorkspace makes the workspace equal to the checkpoint with an id.
func (a *Activities) OverwriteWorkspace(ctx context.Context, in steps.OverwriteInput) error {
	return a.engine.OverwriteWorkspace(ctx, in)
}

// WriteSync gives the workspace the edits and commits of an upload.
func (a *Activities) WriteSync(ctx context.Context, in steps.SyncInput) (steps.SyncResult, error) {
	return a.engine.WriteSync(ctx, in)
}

// RecordSync moves the base of the working tree that an upload came from.
func (a *Activities) RecordSync(ctx context.Context, in steps.SyncInput) error {
	return a.engine.RecordSync(ctx, in)
}

// RunSetup runs setup.sh, or attaches to the run with an id.
func (a *Activities) RunSetup(ctx context.Context, in steps.SetupInput) (steps.SetupResult, error) {
	return a.engine.RunSetup(ctx, in)
}

// TakeCheckpoint stores the workspace. The result has no id if there is none to store.
func (a *Activities) TakeCheckpoint(ctx context.Context, in steps.CheckpointInput) (sandbox.Checkpoint, error) {
	taken, err := a.engine.Checkpoint(ctx, in.Record, in.CheckpointOrder)
	return taken.Checkpoint, err
}

// VerifyCheckpoint reads the checkpoint with an id against its checksums.
func (a *Activities) VerifyCheckpoint(ctx context.Context, in steps.ItemInput) (steps.VerifyResult, error) {
	box := a.store.Box(in.Record.ID)
	stored, err := box.Checkpoint(ctx, in.ID)
	if err != nil {
		return steps.VerifyResult{}, explainUnusableCheckpoint(err, in)
	}
	// An install is large, and a restore can do without one that is damaged.
	if _, err := box.Verify(ctx, store.Workspace, stored.Layers.WithoutInstall()); err != nil {
		return steps.VerifyResult{}, explainUnusableCheckpoint(err, in)
	}
	newest, err := box.NewestCheckpoint(ctx, in.Record)
	return steps.VerifyResult{Checkpoint: stored.Checkpoint, Newest: newest.ID}, err
}

// explainUnusableCheckpoint tells the user how to find another checkpoint, if this one is damaged or missing.
func explainUnusableCheckpoint(err error, in steps.ItemInput) error {
	switch {
	case errors.Is(err, store.ErrDamaged):
		return sandbox.CodeFailed.Errorf("checkpoint %s is damaged; choose another from: respawn checkpoints %s",
			in.ID, in.Record.Name)
	case sandbox.CodeOf(err) == sandbox.CodeNotFound:
		return sandbox.CodeNotFound.Errorf("%v; see: respawn checkpoints %s", err, in.Record.Name)
	}
	return err
}
