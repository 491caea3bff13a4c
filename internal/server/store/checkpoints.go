package store

import (
	"context"
	"errors"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

func (b Box) checkpointKey(id string) string {
	micros, _ := strconv.ParseInt(id, 36, 64) // what is no id names no object
	return b.prefix(checkpoints) + countdown(max(micros, 0)) + ".json"
}

// SaveCheckpoint writes the record of a checkpoint whose layers are stored.
func (b Box) SaveCheckpoint(ctx context.Context, c records.Checkpoint) error {
	return write(ctx, b.store, b.checkpointKey(c.ID), c)
}

// Checkpoint returns the record of a checkpoint.
func (b Box) Checkpoint(ctx context.Context, id string) (records.Checkpoint, error) {
	found, err := read[records.Checkpoint](ctx, b.store, b.checkpointKey(id))
	if errors.Is(err, errMissing) {
		return found, sandbox.CodeNotFound.Errorf("there is no checkpoint %.40q", id)
	}
	return found, err
}

// readCheckpoint returns a record that is damaged as one with an id and no layers.
func (b Box) readCheckpoint(ctx context.Context, o object) (records.Checkpoint, error) {
	found, err := read[records.Checkpoint](ctx, b.store, o.key)
	if errors.Is(err, ErrDamaged) {
		left, _ := strconv.ParseInt(strings.TrimSuffix(path.Base(o.key), ".json"), 10, 64)
		at := time.UnixMicro(math.MaxInt64 - left).UTC()
		return records.Checkpoint{Checkpoint: sandbox.Checkpoint{ID: records.CheckpointID(at), CreatedAt: at}, Generation: math.MaxInt}, nil
	}
	return found, err
}

// Resumable visits the checkpoints that a resume may restore, newest first, until visit returns
// false. One whose record is damaged has no layers.
func (b Box) Resumable(ctx context.Context, record records.Sandbox, visit func(records.Checkpoint) (bool, error)) error {
	visited := false
	err := b.store.each(ctx, b.prefix(checkpoints), 2, func(o object) (bool, error) {
		visited = true
		found, err := b.readCheckpoint(ctx, o)
		if err != nil || found.Generation < record.WorkspaceSince {
			return false, err
		}
		return visit(found)
	})
	if err == nil && !visited {
		return b.store.Ping(ctx)
	}
	return err
}

// Newest returns the checkpoint that a resume would try first, or one with no id if there is none.
func (b Box) Newest(ctx context.Context, record records.Sandbox) (newest records.Checkpoint, err error) {
	err = b.Resumable(ctx, record, func(c records.Checkpoint) (bool, error) {
		if c.Layers != nil {
			newest = c
		}
		return c.Layers == nil, nil
	})
	return newest, err
}

// Checkpoints returns every checkpoint, oldest first.
func (b Box) Checkpoints(ctx context.Context) ([]records.Checkpoint, error) {
	objects, err := b.store.list(ctx, b.prefix(checkpoints))
	if err != nil {
		return nil, err
	}
	slices.Reverse(objects)
	return inParallel(objects, func(o object) (records.Checkpoint, error) { return b.readCheckpoint(ctx, o) })
}
