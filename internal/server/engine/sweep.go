package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// RemoveStrays removes all that the host has of a sandbox, but for what kept names.
func (e *Engine) RemoveStrays(ctx context.Context, sandboxID string, kept records.Placement) error {
	err := e.removeWhere(ctx, func(resource runtimes.Resource) (bool, error) {
		return resource.SandboxID == sandboxID && !kept.Has(resource.Name), nil
	})
	if err != nil {
		return err
	}
	if !kept.IsEmpty() {
		return nil
	}
	// The sandbox has left this host, and may have been the last to use what sandboxes share.
	e.locks.Delete(sandboxID)
	return e.Runtime.Release(ctx)
}

// Sweep removes the containers, volumes and images that no record names. An operation writes its
// intent before it makes anything, and each record is read after the listing, so nothing in
// flight is taken for an orphan. What belongs to a sandbox with no record goes at a later sweep.
//
// It then drops the installs that the host can spare.
func (e *Engine) Sweep(ctx context.Context) error {
	orphansErr := e.removeOrphans(ctx)
	return errors.Join(orphansErr, e.dropSpareInstalls(ctx))
}

func (e *Engine) removeOrphans(ctx context.Context) error {
	var idsWithoutRecord []string
	err := e.removeWhere(ctx, func(resource runtimes.Resource) (bool, error) {
		record, err := e.Store.Box(resource.SandboxID).Record(ctx)
		switch {
		case sandbox.CodeOf(err) != "":
			return false, nil // A record that cannot be understood may well name the resource.
		case err != nil:
			return false, err
		case record == nil:
			idsWithoutRecord = append(idsWithoutRecord, resource.SandboxID)
			return false, nil
		case record.Intent != nil || record.Current.Has(resource.Name):
			return false, nil
		case resource.Name == record.Current.Helper():
			return false, e.removeHelperWhenUnused(ctx, *record)
		}
		return true, nil
	})
	if err != nil {
		return err
	}

	goneIDs, err := e.Store.ConfirmGone(ctx, e.Host, idsWithoutRecord, e.Grace)
	if err != nil || len(goneIDs) == 0 {
		return err
	}
	return e.removeWhere(ctx, func(resource runtimes.Resource) (bool, error) {
		return slices.Contains(goneIDs, resource.SandboxID), nil
	})
}

// removeHelperWhenUnused waits for the sandbox's lock, since a helper that is in use is no orphan.
func (e *Engine) removeHelperWhenUnused(ctx context.Context, record records.Sandbox) error {
	unlock, err := e.lockVolumes(ctx, record)
	if err != nil {
		return err
	}
	defer unlock()
	return e.removeHelper(ctx, record.Current)
}

// removeWhere removes the host's resources that are unwanted. It goes on past one that cannot be
// judged or removed, and returns all such errors.
func (e *Engine) removeWhere(ctx context.Context, isUnwanted func(runtimes.Resource) (bool, error)) error {
	var failures error
	for _, kind := range runtimes.Kinds {
		resources, err := e.Runtime.List(ctx, kind)
		if err != nil {
			return err
		}
		for _, resource := range resources {
			unwanted, err := isUnwanted(resource)
			if unwanted {
				err = e.Runtime.Remove(ctx, kind, resource.Name)
			}
			failures = errors.Join(failures, err)
		}
	}
	return failures
}
