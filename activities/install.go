package activities

import (
	"context"
	"errors"

	"go.temporal.io/sdk/temporal"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
)

// FindInstall returns the cached install with a key, pinned for the sandbox.
func (a *Activities) FindInstall(ctx context.Context, in steps.ItemInput) (steps.FindInstallResult, error) {
	return a.engine.FindInstall(ctx, in.Record, in.ID)
}

// AwaitInstall returns once the lock on a key is free, with what its holder has to say.
func (a *Activities) AwaitInstall(ctx context.Context, key string) (steps.InstallRelease, error) {
	var release steps.InstallRelease
	err := a.dispatch.Temporal.GetWorkflow(ctx, wire.InstallLockID(key), "").Get(ctx, &release)
	if _, endedWithHolder := errors.AsType[*temporal.WorkflowExecutionError](err); endedWithHolder {
		return steps.InstallRelease{}, nil
	}
	return release, err
}

// BuildInstall runs install.sh in a container of its own, or attaches to that run.
func (a *Activities) BuildInstall(ctx context.Context, in steps.BuildInput) error {
	return a.engine.BuildInstall(ctx, in)
}

// StoreInstall puts what that run has made in the cache.
func (a *Activities) StoreInstall(ctx context.Context, in steps.BuildInput) (records.Install, error) {
	return a.engine.StoreInstall(ctx, in)
}

// InstallInPlace runs install.sh in the sandbox itself, or attaches to the run with an id.
func (a *Activities) InstallInPlace(ctx context.Context, in steps.ItemInput) error {
	return a.engine.InstallInPlace(ctx, in.Record, in.ID)
}
