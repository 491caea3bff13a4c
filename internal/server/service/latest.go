package service

import (
	"context"
	"time"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/tokens"
	"github.com/respawn/respawn/sandbox"
)

// latestCheckpoint returns a checkpoint of a sandbox's files as they are now, which it takes if they have changed. It
// wakes nothing. For a sandbox on another host, it returns an [OtherHostError].
func (s *Service) latestCheckpoint(ctx context.Context, record records.Sandbox) (records.Checkpoint, error) {
	// A viewer takes no checkpoint, and so needs no host.
	if !tokens.CallerOf(ctx).IsViewer() {
		if err := s.checkContainerHost(ctx, record); err != nil {
			return records.Checkpoint{}, err
		}
	}
	if record.Intent != nil {
		return records.Checkpoint{}, sandbox.CodeConflict.Errorf(
			"the operation %s is under way on sandbox %q; try again when it has ended", record.Intent.Operation, record.Name)
	}
	if err := s.checkpointIfChanged(ctx, record); err != nil {
		return records.Checkpoint{}, err
	}
	newest, err := s.Store.Box(record.ID).NewestCheckpoint(ctx, record)
	if err == nil && newest.ID == "" {
		err = records.ErrNoFiles(record.Name)
	}
	return newest, err
}

// checkpointIfChanged does nothing for a sandbox that has no volumes on this host. It does nothing for a viewer
// either, since a checkpoint is a write, and may need a helper.
func (s *Service) checkpointIfChanged(ctx context.Context, record records.Sandbox) error {
	if record.Current.Host != s.Engine.Host || record.Current.Workspace == "" || tokens.CallerOf(ctx).IsViewer() {
		return nil
	}
	order := steps.CheckpointOrder{At: time.Now().UTC(), Cause: sandbox.CausePeriodic, IfChanged: true}
	_, err := s.Engine.Checkpoint(ctx, record, order)
	return err
}

// startOf returns the workspace that a checkpoint descends from, as it was uploaded or cloned.
func (s *Service) startOf(record records.Sandbox, latest records.Checkpoint) (checkpoint.Snapshot, error) {
	if latest.Lineage.Start == nil {
		return nil, sandbox.CodeConflict.Errorf("there is no record of what sandbox %q started from, as an earlier "+
			"release made its workspace; respawn pull %[1]s brings its work, and a reset starts a record", record.Name)
	}
	return latest.Lineage.Start, nil
}
