package activities

import (
	"context"
	"errors"

	"github.com/respawn/respawn/internal/host"
	"github.com/respawn/respawn/internal/store"
	"github.com/respawn/respawn/sandbox"
)

// Clone fills a new workspace from the spec's repository.
func (a *Activities) Clone(ctx context.Context, r store.Record) error { return a.host.Clone(ctx, r) }

// RestoreWorkspace fills a new workspace from the newest checkpoint that is whole.
func (a *Activities) RestoreWorkspace(ctx context.Context, r store.Record) (host.Restored, error) {
	return a.host.RestoreNewest(ctx, r)
}

// NamedInput is a sandbox and the id of something of its own.
type NamedInput struct {
	Record store.Record `json:"record"`
	ID     string       `json:"id"`
}

// OverwriteWorkspace makes the workspace equal to the checkpoint with an id.
func (a *Activities) OverwriteWorkspace(ctx context.Context, in NamedInput) error {
	return a.host.Overwrite(ctx, in.Record, in.ID)
}

// RunSetup runs setup.sh, or attaches to the run with an id.
func (a *Activities) RunSetup(ctx context.Context, in NamedInput) error {
	return a.host.Setup(ctx, in.Record, in.ID)
}

// CheckpointInput asks for a checkpoint of a sandbox.
type CheckpointInput struct {
	Record store.Record `json:"record"`
	host.Order
}

// TakeCheckpoint stores the workspace. The result has no id if there is none to store.
func (a *Activities) TakeCheckpoint(ctx context.Context, in CheckpointInput) (sandbox.Checkpoint, error) {
	taken, err := a.host.Checkpoint(ctx, in.Record, in.Order)
	return taken.Checkpoint, err
}

// Verified is a checkpoint that is whole, and the id of the newest.
type Verified struct {
	Checkpoint sandbox.Checkpoint `json:"checkpoint"`
	Newest     string             `json:"newest"`
}

// VerifyCheckpoint reads the checkpoint with an id against its checksums.
func (a *Activities) VerifyCheckpoint(ctx context.Context, in NamedInput) (Verified, error) {
	box := a.store.Box(in.Record.ID)
	c, err := box.Checkpoint(ctx, in.ID)
	if err == nil {
		_, err = box.Verify(ctx, store.Workspace, c.Layers)
	}
	switch {
	case errors.Is(err, store.ErrDamaged):
		return Verified{}, sandbox.CodeFailed.Errorf("checkpoint %s is damaged; choose another from: respawn checkpoints %s", in.ID, in.Record.Name)
	case sandbox.CodeOf(err) == sandbox.CodeNotFound:
		return Verified{}, sandbox.CodeNotFound.Errorf("%v; see: respawn checkpoints %s", err, in.Record.Name)
	case err != nil:
		return Verified{}, err
	}
	newest, err := box.Newest(ctx, in.Record)
	return Verified{Checkpoint: c.Checkpoint, Newest: newest.ID}, err
}
