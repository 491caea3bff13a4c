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
func (h *Host) RemoveStrays(ctx context.Context, sandboxID string, kept records.Placement) error {
	defer h.room.release(sandboxID)
	err := h.removeWhere(ctx, func(resource runtimes.Resource) (bool, error) {
		return resource.SandboxID == sandboxID && !kept.Has(resource.Name), nil
	})
	if err != nil || !kept.IsEmpty() {
		return err
	}
	h.locks.Delete(sandboxID)
	return h.Runtime.Release(ctx)
}

// Sweep removes the containers, volumes and images that no record names. An operation writes its
// intent before it makes anything, and each record is read after the listing, so nothing in
// flight is taken for an orphan. What belongs to a sandbox with no record goes at a later sweep.
func (h *Host) Sweep(ctx context.Context) error {
	var unknown []string
	err := h.removeWhere(ctx, func(resource runtimes.Resource) (bool, error) {
		r, err := h.Store.Box(resource.SandboxID).Record(ctx)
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
		unlock, err := h.lock(ctx, r.ID)
		if err != nil {
			return false, err
		}
		defer unlock()
		return false, h.removeHelper(ctx, r.Current)
	})
	if err != nil {
		return err
	}
	gone, err := h.Store.ConfirmGone(ctx, h.Name, unknown, h.Grace)
	if err != nil || len(gone) == 0 {
		return err
	}
	return h.removeWhere(ctx, func(resource runtimes.Resource) (bool, error) {
		return slices.Contains(gone, resource.SandboxID), nil
	})
}

func (h *Host) removeWhere(ctx context.Context, unwanted func(runtimes.Resource) (bool, error)) (failures error) {
	for _, kind := range runtimes.Kinds {
		resources, err := h.Runtime.List(ctx, kind)
		if err != nil {
			return err
		}
		for _, resource := range resources {
			remove, err := unwanted(resource)
			if remove {
				err = h.Runtime.Remove(ctx, kind, resource.Name)
			}
			failures = errors.Join(failures, err)
		}
	}
	return failures
}
