package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// Checkpoint stores the workspace, and those sessions that the order calls for. If the workspace's
// volume is gone or was never filled, there is nothing to store and the result has no id.
func (e *Engine) Checkpoint(
	ctx context.Context, record records.Sandbox, order steps.CheckpointOrder,
) (records.Checkpoint, error) {
	var taken records.Checkpoint
	err := e.readVolumes(ctx, record, func(guest *guestapi.Client) (err error) {
		taken, err = e.saveWorkspaceAndSessions(ctx, guest, record, order)
		return err
	})
	if sandbox.CodeOf(err) == sandbox.CodeNotFound {
		return records.Checkpoint{}, nil
	}
	return taken, err
}

func (e *Engine) saveWorkspaceAndSessions(
	ctx context.Context, guest *guestapi.Client, record records.Sandbox, order steps.CheckpointOrder,
) (records.Checkpoint, error) {
	taken, err := e.saveWorkspace(ctx, guest, record, order, records.Checkpoint{})
	neverFilled := sandbox.CodeOf(err) == sandbox.CodeNotFound
	switch {
	case neverFilled && order.BeforeRemoval:
		// The state volume is about to go too, and may have sessions all the same.
		return records.Checkpoint{}, e.saveConversations(ctx, guest, record, "")
	case err != nil:
		return taken, err
	case order.BeforeRemoval:
		return taken, e.saveConversations(ctx, guest, record, taken.ID)
	case order.Cause == sandbox.CauseBeforeTurn:
		// A prompt waits for this checkpoint, and needs only the workspace.
		return taken, nil
	}
	return taken, e.saveLiveSessions(ctx, guest, record)
}

// saveWorkspace takes a checkpoint of the workspace. The caller sets the fields of draft that say
// which turn it belongs to, if any, and this fills in the rest.
func (e *Engine) saveWorkspace(
	ctx context.Context, guest *guestapi.Client, record records.Sandbox,
	order steps.CheckpointOrder, draft records.Checkpoint,
) (records.Checkpoint, error) {
	draft.ID = records.CheckpointID(order.At)
	draft.CreatedAt = order.At
	draft.Cause = order.Cause
	draft.Generation = record.Current.Generation

	box := e.Store.Box(record.ID)
	if fromEarlierTry, err := box.Checkpoint(ctx, draft.ID); err == nil {
		return fromEarlierTry, nil
	}
	newest, err := box.NewestCheckpoint(ctx, record)
	if err != nil {
		return draft, err
	}
	base, lineage, err := parentOfNext(ctx, box, record, newest)
	if err != nil {
		return draft, err
	}
	if order.BeforeRemoval {
		base, err = e.intactLayers(ctx, box, store.Workspace, base)
		if err != nil {
			return draft, err
		}
	}
	packed, err := pack(ctx, guest, box, workspaceTree(record), base)
	if err != nil {
		return draft, err
	}
	if order.IfChanged && slices.Equal(packed.layers, newest.Layers) {
		return newest, nil
	}

	// An old generation's checkpoint must not become the newest, which the next resume would restore.
	if err := e.checkStillCurrent(ctx, record); err != nil {
		return draft, err
	}
	draft.Layers = packed.layers
	draft.Lineage = lineage
	draft.Bytes = packed.addedBytes
	draft.Inexact = packed.inexact
	return draft, box.SaveCheckpoint(ctx, draft)
}

// CheckpointTurn stores the session and the workspace at the end of the turn that was sent. A final
// error goes into the result, since the turn must be recorded with whatever could be kept.
func (e *Engine) CheckpointTurn(
	ctx context.Context, record records.Sandbox, conversation records.Conversation, endedAt time.Time,
) (steps.TurnCheckpoint, error) {
	result := steps.TurnCheckpoint{Session: conversation.Session}
	err := e.readVolumes(ctx, record, func(guest *guestapi.Client) error {
		var sessionErr error
		var exporting sync.WaitGroup
		exporting.Go(func() {
			result.Session, sessionErr = e.exportSession(ctx, guest, record, conversation, conversation.Session.Layers)
		})

		order := steps.CheckpointOrder{At: endedAt, Cause: sandbox.CauseTurn}
		draft := records.Checkpoint{
			Checkpoint: sandbox.Checkpoint{Conversation: conversation.Name, Turn: conversation.Turns + 1},
			Before:     conversation.Sent.Before,
		}
		taken, workspaceErr := e.saveWorkspace(ctx, guest, record, order, draft)
		if workspaceErr == nil {
			result.Checkpoint = taken.ID
			result.Inexact = taken.Inexact
			result.FilesChanged = e.countChangedFiles(ctx, guest, record, taken)
		}
		exporting.Wait()
		return errors.Join(workspaceErr, sessionErr)
	})
	if sandbox.CodeOf(err) != "" {
		result.Failure = err.Error()
		return result, nil
	}
	return result, err
}
