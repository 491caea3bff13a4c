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
	micros, _ := strconv.ParseInt(id, 36, 64) // Text that is not an id gives a key that no checkpoint has.
	return b.prefix(kindCheckpoints) + countdown(max(micros, 0)) + ".json"
}

// SaveCheckpoint writes the record of a checkpoint whose layers are stored.
func (b Box) SaveCheckpoint(ctx context.Context, c records.Checkpoint) error {
	return writeJSON(ctx, b.store, b.checkpointKey(c.ID), c)
}

// Checkpoint returns the record of a checkpoint.
func (b Box) Checkpoint(ctx context.Context, id string) (records.Checkpoint, error) {
	found, err := readJSON[records.Checkpoint](ctx, b.store, b.checkpointKey(id))
	if errors.Is(err, errMissing) {
		return found, sandbox.CodeNotFound.Errorf("there is no checkpoint %.40q", id)
	}
	return found, err
}

// readCheckpoint reads a listed record. For one that is damaged, it returns a [damagedCheckpoint].
func (b Box) readCheckpoint(ctx context.Context, o object) (records.Checkpoint, error) {
	found, err := readJSON[records.Checkpoint](ctx, b.store, o.key)
	if errors.Is(err, ErrDamaged) {
		return damagedCheckpoint(o.key), nil
	}
	return found, err
}

// damagedCheckpoint stands in for a record that cannot be read. It has the id and the time that its
// key gives, and no layers. Its generation is the highest, so that a search goes on to older checkpoints.
func damagedCheckpoint(key string) records.Checkpoint {
	micros := parseCountdown(strings.TrimSuffix(path.Base(key), ".json"))
	createdAt := time.UnixMicro(micros).UTC()
	return records.Checkpoint{
		Checkpoint: sandbox.Checkpoint{ID: records.CheckpointID(createdAt), CreatedAt: createdAt},
		Generation: math.MaxInt,
	}
}

// EachResumableCheckpoint visits the checkpoints that a resume may restore, newest first, until visit returns
// false. One whose record is damaged has no layers.
func (b Box) EachResumableCheckpoint(
	ctx context.Context, record records.Sandbox, visit func(records.Checkpoint) (bool, error),
) error {
	const firstPageSize = 2 // The newest checkpoint is usually all that is wanted.
	foundAny := false
	err := b.store.eachObject(ctx, b.prefix(kindCheckpoints), firstPageSize, func(o object) (bool, error) {
		foundAny = true
		found, err := b.readCheckpoint(ctx, o)
		if err != nil {
			return false, err
		}
		if found.Generation < record.WorkspaceSince {
			return false, nil
		}
		return visit(found)
	})
	if err != nil {
		return err
	}
	if !foundAny {
		return b.store.Ping(ctx)
	}
	return nil
}

// NewestCheckpoint returns the checkpoint that a resume would try first, or one with no id if there is none.
func (b Box) NewestCheckpoint(ctx context.Context, record records.Sandbox) (records.Checkpoint, error) {
	var newest records.Checkpoint
	err := b.EachResumableCheckpoint(ctx, record, func(c records.Checkpoint) (more bool, err error) {
		if c.Layers == nil {
			return true, nil
		}
		newest = c
		return false, nil
	})
	return newest, err
}

// Checkpoints returns every checkpoint, oldest first.
func (b Box) Checkpoints(ctx context.Context) ([]records.Checkpoint, error) {
	objects, err := b.store.list(ctx, b.prefix(kindCheckpoints))
	if err != nil {
		return nil, err
	}
	slices.Reverse(objects)
	return mapInParallel(objects, func(o object) (records.Checkpoint, error) { return b.readCheckpoint(ctx, o) })
}
