package store

import (
	"context"
	"errors"
	"slices"

	"github.com/respawn/respawn/internal/server/records"
)

func (b Box) fillingKey(record records.Sandbox) string {
	return b.key(kindFillings, hashed(record.Current.Workspace))
}

// SaveFilling records what the sandbox's present volume has been filled with.
func (b Box) SaveFilling(ctx context.Context, record records.Sandbox, filling records.Filling) error {
	return writeJSON(ctx, b.store, b.fillingKey(record), filling)
}

// Filling returns what the sandbox's present volume was last filled with, or one with no layers.
func (b Box) Filling(ctx context.Context, record records.Sandbox) (records.Filling, error) {
	filling, err := readJSON[records.Filling](ctx, b.store, b.fillingKey(record))
	if errors.Is(err, ErrDamaged) {
		return records.Filling{}, nil
	}
	return filling, err
}

func (b Box) workingTreeKey(id string) string { return b.key(kindWorkingTrees, hashed(id)) }

// SaveWorkingTree writes the record of a working tree.
func (b Box) SaveWorkingTree(ctx context.Context, tree records.WorkingTree) error {
	return writeJSON(ctx, b.store, b.workingTreeKey(tree.ID), tree)
}

// WorkingTree returns the record of a working tree, which has no marks if it has exchanged nothing.
func (b Box) WorkingTree(ctx context.Context, id string) (records.WorkingTree, error) {
	tree, err := b.readWorkingTree(ctx, b.workingTreeKey(id))
	tree.ID = id
	return tree, err
}

// readWorkingTree takes a record that is damaged for an empty one, whose base is the oldest and so loses nothing.
func (b Box) readWorkingTree(ctx context.Context, key string) (records.WorkingTree, error) {
	tree, err := readJSON[records.WorkingTree](ctx, b.store, key)
	if errors.Is(err, ErrDamaged) {
		return records.WorkingTree{}, nil
	}
	return tree, err
}

// WorkingTrees returns the records of all working trees, the one used last first.
func (b Box) WorkingTrees(ctx context.Context) ([]records.WorkingTree, error) {
	objects, err := b.store.list(ctx, b.prefix(kindWorkingTrees))
	if err != nil {
		return nil, err
	}
	slices.SortFunc(objects, func(x, y object) int { return y.modified.Compare(x.modified) })
	return mapInParallel(objects, func(o object) (records.WorkingTree, error) { return b.readWorkingTree(ctx, o.key) })
}
