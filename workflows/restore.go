package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Restore puts the workspace back as it was at a checkpoint, and leaves the sandbox running. It
// checkpoints first, so it can be undone in turn.
func Restore(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		r := &restoration{saga: s}
		return inOrder(
			s.inspect, s.refuseArchived, r.verify, s.plan, s.recordIntent,
			when(s.hasNewContainer, s.prepare),
			s.checkpointAhead,

			s.onFailure(s.bringBack),
			s.quiesce,
			s.requireCheckpoint(sandbox.CauseRestore),

			s.onFailure(s.removeMade),
			s.create,
			s.startOrMove,
			s.onFailure(r.putFilesBack),
			r.overwrite,
			s.setup,
			s.restoreSession,
			s.loadSession,
			r.checkpointResult,
			s.commit(sandbox.Running),
		)
	})
}

// restoration is the saga of a [Restore].
type restoration struct {
	*saga
	// target is the checkpoint to restore.
	target sandbox.Checkpoint
	// newestID is that of the newest checkpoint when the saga began.
	newestID string
}

func (r *restoration) verify() error {
	in := steps.ItemInput{Record: r.record, ID: r.in.Checkpoint}
	verified, err := get(r.anywhere("Verifying the checkpoint"), steps.VerifyCheckpoint, in)
	if err != nil {
		return err
	}
	r.target = verified.Checkpoint
	r.newestID = verified.Newest
	return nil
}

func (r *restoration) overwrite() error {
	r.tellUserAndAgents(fmt.Sprintf("The workspace was put back as it was at %s UTC, so later changes to files "+
		"are gone. Running processes were ended.", r.target.CreatedAt.UTC().Format(time.DateTime)))
	r.noteIfInexact(r.target.ID, r.target.Inexact)
	return r.overwriteWith(r.target.ID)
}

func (r *restoration) overwriteWith(checkpointID string) error {
	in := steps.OverwriteInput{
		ItemInput: steps.ItemInput{Record: r.record, ID: checkpointID},
		NewVolume: r.record.Current.Workspace != r.before.Current.Workspace,
	}
	return do(r.onHost(api.StepRestoringWorkspace), steps.OverwriteWorkspace, in)
}

// checkpointResult makes the workspace as it is now the one that a resume brings back.
func (r *restoration) checkpointResult() error {
	return r.checkpointIfChanged(r.onHost("Checkpointing the result"), r.record, sandbox.CauseRestored)
}

// putFilesBack undoes the overwrite, from the checkpoint that the saga took or else from the newest before it.
func (r *restoration) putFilesBack() error {
	earlierID := r.newestID
	if r.outcome.Checkpoint != nil {
		earlierID = r.outcome.Checkpoint.ID
	}
	if earlierID == "" {
		return nil
	}
	if _, err := get(r.onHost("Quiescing"), steps.Quiesce, r.record); err != nil {
		return err
	}
	if err := r.start(); err != nil {
		return err
	}
	if err := r.overwriteWith(earlierID); err != nil {
		return err
	}
	return r.checkpointResult()
}
