package service

import (
	"context"
	"errors"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/sandbox"
)

// MarkApplied records that a working tree has all the changes of a checkpoint, which is its base from now on. After a
// pull, commit is the one that has them.
func (s *Service) MarkApplied(ctx context.Context, name, treeID, checkpointID, commit string) error {
	record, err := s.find(ctx, name)
	if err != nil {
		return err
	}
	box := s.Store.Box(record.ID)
	applied, err := box.Checkpoint(ctx, checkpointID)
	if err != nil {
		return err
	}
	tree, err := box.WorkingTree(ctx, treeID)
	if err != nil {
		return err
	}
	if commit != "" {
		tree = tree.WithPull(commit, applied)
	}
	return box.SaveWorkingTree(ctx, tree.WithApplied(applied))
}

// MarkMerged records that a working tree has merged the commit of a recent pull.
func (s *Service) MarkMerged(ctx context.Context, name, treeID, commit string) error {
	record, err := s.find(ctx, name)
	if err != nil {
		return err
	}
	box := s.Store.Box(record.ID)
	tree, treeErr := box.WorkingTree(ctx, treeID)
	pulls, pullsErr := box.WorkingTree(ctx, api.PulledTree)
	if err := errors.Join(treeErr, pullsErr); err != nil {
		return err
	}
	for _, pull := range pulls.Pulls {
		if pull.Commit == commit {
			return box.SaveWorkingTree(ctx, tree.WithMerged(pull))
		}
	}
	return sandbox.CodeNotFound.Errorf("%.64q is not the commit of a recent pull", commit)
}
