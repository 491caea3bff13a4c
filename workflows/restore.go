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
			r.announce,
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

func (r *restoration) verify() error { return r.verifyCheckpoint(r.in.Checkpoint) }

// verifyCheckpoint makes a checkpoint the target, if it is not damaged.
func (r *restoration) verifyCheckpoint(id string) error {
	in := steps.ItemInput{Record: r.record, ID: id}
	verified, err := get(r.anywhere("Verifying the checkpoint"), steps.VerifyCheckpoint, in)
	if err != nil {
		return err
	}
	r.target = verified.Checkpoint
	r.newestID = verified.Newest
	return nil
}

// notice says what the overwrite does to the sandbox.
func (r *restoration) notice() string {
	return fmt.Sprintf("The workspace was put back as it was at %s UTC, so later changes to files "+
		"are gone. Running processes were ended.", r.target.CreatedAt.UTC().Format(time.DateTime))
}

func (r *restoration) announce() error {
	r.tellUserAndAgents(r.notice())
	return nil
}

func (r *restoration) overwrite() error {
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

// earlierID is that of the checkpoint which the saga took, or else of the newest before it.
func (r *restoration) earlierID() string {
	if r.outcome.Checkpoint != nil {
		return r.outcome.Checkpoint.ID
	}
	return r.newestID
}

// putFilesBack undoes the overwrite.
func (r *restoration) putFilesBack() error {
	earlierID := r.earlierID()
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
