package engine

import (
	"bufio"
	"context"
	"errors"
	"slices"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/project"
	"github.com/respawn/respawn/internal/server/project/patch"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// maxBytesCompared is the largest stored workspace that is read whole where its guest cannot say what changed.
const maxBytesCompared = 8 << 20

// countChangedFiles returns how many files the diff of a turn's checkpoint has, or nil if that cannot be told cheaply.
func (e *Engine) countChangedFiles(
	ctx context.Context, guest *guestapi.Client, record records.Sandbox, taken records.Checkpoint,
) *int {
	if taken.Before == nil {
		return nil
	}
	if slices.Equal(taken.Before, taken.Layers) {
		return new(0)
	}
	ctx, cancel := context.WithTimeout(ctx, quickCallTimeout)
	defer cancel()
	count, err := countWithGuest(ctx, guest, taken)
	if err != nil && taken.Before.Union(taken.Layers).WithoutInstall().Size() <= maxBytesCompared {
		count, err = countInBucket(ctx, e.Store.Box(record.ID), taken)
	}
	if err != nil {
		return nil
	}
	return &count
}

// countWithGuest asks for git's indexes only if a rule matches a changed file, which still counts if it is tracked.
func countWithGuest(ctx context.Context, guest *guestapi.Client, taken records.Checkpoint) (int, error) {
	in := guestapi.ChangedInput{From: taken.Before, To: taken.Layers}
	count, leftOut, err := countListed(ctx, guest, in)
	if err != nil || leftOut.Ignored == 0 {
		return count, err
	}
	in.WithIndexes = true
	count, _, err = countListed(ctx, guest, in)
	return count, err
}

// countListed judges the paths that a guest lists by the rules of a diff.
func countListed(ctx context.Context, guest *guestapi.Client, in guestapi.ChangedInput) (int, sandbox.LeftOut, error) {
	changed, err := listChanged(ctx, guest, in)
	if err != nil {
		return 0, sandbox.LeftOut{}, err
	}
	before, err := project.Partial(ctx, changed.Deleted, "before", changed.GitFiles)
	if err != nil {
		return 0, sandbox.LeftOut{}, err
	}
	after, err := project.Partial(ctx, changed.Written, "after", changed.GitFiles)
	if err != nil {
		return 0, sandbox.LeftOut{}, err
	}
	count, leftOut := patch.Count(before, after)
	return count, leftOut, nil
}

func listChanged(ctx context.Context, guest *guestapi.Client, in guestapi.ChangedInput) (guestapi.Changed, error) {
	answer, err := guestapi.ListChanged.Open(ctx, guest, in, nil)
	if err != nil {
		return guestapi.Changed{}, err
	}
	defer answer.Close()
	changed, err := guestapi.ReadLine[guestapi.Changed](bufio.NewReader(answer), guestapi.MaxChangedBytes)
	if err == nil && !changed.Known {
		err = errors.New("the guest does not know what changed")
	}
	return changed, err
}

func countInBucket(ctx context.Context, box store.Box, taken records.Checkpoint) (int, error) {
	before, err := project.ReadQuickly(ctx, box.ProjectOpener(ctx), taken.Before)
	if err != nil {
		return 0, err
	}
	after, err := project.ReadQuickly(ctx, box.ProjectOpener(ctx), taken.Layers)
	if err != nil {
		return 0, err
	}
	count, _ := patch.Count(before, after)
	return count, nil
}
