package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// Checkpoint stores the workspace. If there is no whole volume, there is nothing to store and the
// result has no id.
func (e *Engine) Checkpoint(ctx context.Context, r records.Sandbox, order steps.CheckpointOrder) (taken records.Checkpoint, err error) {
	err = e.reading(ctx, r, func(guest *guestapi.Client) error {
		taken, err = e.checkpoint(ctx, guest, r, order, records.Checkpoint{})
		noWorkspace := sandbox.CodeOf(err) == sandbox.CodeNotFound
		switch {
		case order.Thorough && noWorkspace:
			taken = records.Checkpoint{}
			return e.saveConversations(ctx, guest, r, "")
		case order.Thorough && err == nil:
			return e.saveConversations(ctx, guest, r, taken.ID)
		case err == nil && order.Cause != sandbox.CauseBeforeTurn:
			return e.saveLiveSessions(ctx, guest, r)
		}
		return err
	})
	if sandbox.CodeOf(err) == sandbox.CodeNotFound {
		return records.Checkpoint{}, nil
	}
	return taken, err
}

// checkpoint fills in and saves a checkpoint of which some fields may be set.
func (e *Engine) checkpoint(ctx context.Context, guest *guestapi.Client, r records.Sandbox, order steps.CheckpointOrder, c records.Checkpoint) (records.Checkpoint, error) {
	box := e.Store.Box(r.ID)
	c.ID, c.CreatedAt, c.Cause, c.Generation = records.CheckpointID(order.At), order.At, order.Cause, r.Current.Generation
	if done, err := box.Checkpoint(ctx, c.ID); err == nil {
		return done, nil
	}
	newest, err := box.Newest(ctx, r)
	base := newest.Layers
	if err == nil && order.Thorough {
		base, err = sound(ctx, box, store.Workspace, base)
	}
	if err != nil {
		return c, err
	}
	tree, err := pack(ctx, guest, box, guestapi.Tree{Exclude: r.Settings.Spec.Checkpoint.Exclude}, base)
	if err != nil {
		return c, err
	}
	if order.IfChanged && slices.Equal(tree.layers, newest.Layers) {
		return newest, nil
	}
	if err := e.fence(ctx, r); err != nil {
		return c, err
	}
	c.Layers, c.Bytes, c.Inexact = tree.layers, tree.added, tree.inexact
	return c, box.SaveCheckpoint(ctx, c)
}

// fence fails if the sandbox has moved on from this placement, as it has for a host that was lost.
func (e *Engine) fence(ctx context.Context, r records.Sandbox) error {
	now, err := e.Store.Box(r.ID).Record(ctx)
	if err != nil {
		return err
	}
	if now != nil && (now.Current.Has(r.Current.Workspace) || (now.Intent != nil && now.Intent.Making.Has(r.Current.Workspace))) {
		return nil
	}
	return sandbox.CodeConflict.Errorf("generation %d is no longer the sandbox's own", r.Current.Generation)
}

// CheckpointTurn stores the session and the workspace at the end of the turn that was sent.
func (e *Engine) CheckpointTurn(ctx context.Context, r records.Sandbox, c records.Conversation, at time.Time) (steps.TurnCheckpoint, error) {
	saved := steps.TurnCheckpoint{Session: c.Session}
	err := e.reading(ctx, r, func(guest *guestapi.Client) error {
		exported := make(chan error, 1)
		go func() {
			var err error
			saved.Session, err = e.exportSession(ctx, guest, r, c, c.Session.Layers)
			exported <- err
		}()
		taken, err := e.checkpoint(ctx, guest, r, steps.CheckpointOrder{At: at, Cause: sandbox.CauseTurn},
			records.Checkpoint{Checkpoint: sandbox.Checkpoint{Conversation: c.Name, Turn: c.Turns + 1}, Before: c.Sent.Before})
		if err == nil {
			saved.Checkpoint, saved.Inexact = taken.ID, taken.Inexact
		}
		return errors.Join(err, <-exported)
	})
	if sandbox.CodeOf(err) != "" {
		saved.Failure, err = err.Error(), nil
	}
	return saved, err
}
