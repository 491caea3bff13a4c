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
	if err != nil || !kept.IsEmpty() {
		return err
	}
	e.locks.Delete(sandboxID)
	return e.Runtime.Release(ctx)
}

// Sweep removes the containers, volumes and images that no record names. An operation writes its
// intent before it makes anything, and each record is read after the listing, so nothing in
// flight is taken for an orphan. What belongs to a sandbox with no record goes at a later sweep.
func (e *Engine) Sweep(ctx context.Context) error {
	var unknown []string
	err := e.removeWhere(ctx, func(resource runtimes.Resource) (bool, error) {
		r, err := e.Store.Box(resource.SandboxID).Record(ctx)
		switch {
		case sandbox.CodeOf(err) != "": // a record that cannot be understood may well name it
			return false, nil
		case err != nil:
			return false, err
		case r == nil:
			unknown = append(unknown, resource.SandboxID)
			return false, nil
		case r.Intent != nil || r.Current.Has(resource.Name):
			return false, nil
		case resource.Name != r.Current.Helper():
			return true, nil
		}
		unlock, err := e.lock(ctx, r.ID)
		if err != nil {
			return false, err
		}
		defer unlock()
		return false, e.removeHelper(ctx, r.Current)
	})
	if err != nil {
		return err
	}
	gone, err := e.Store.ConfirmGone(ctx, e.Host, unknown, e.Grace)
	if err != nil || len(gone) == 0 {
		return err
	}
	return e.removeWhere(ctx, func(resource runtimes.Resource) (bool, error) {
		return slices.Contains(gone, resource.SandboxID), nil
	})
}

func (e *Engine) removeWhere(ctx context.Context, unwanted func(runtimes.Resource) (bool, error)) (failures error) {
	for _, kind := range runtimes.Kinds {
		resources, err := e.Runtime.List(ctx, kind)
		if err != nil {
			return err
		}
		for _, resource := range resources {
			remove, err := unwanted(resource)
			if remove {
				err = e.Runtime.Remove(ctx, kind, resource.Name)
			}
			failures = errors.Join(failures, err)
		}
	}
	return failures
}
