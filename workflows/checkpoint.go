package workflows

import (
	"cmp"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Checkpoint stores the workspace now. It disturbs nothing.
func Checkpoint(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		if in.Auto {
			return inOrder(s.look, s.checkpointPeriodically)
		}
		if err := s.needSandbox(); err != nil {
			return err
		}
		var taken sandbox.Checkpoint
		var err error
		if !s.loaded.HostLost {
			taken, err = s.takeCheckpoint(s.onHost(api.StepCheckpointing), s.record, steps.CheckpointOrder{Cause: sandbox.CauseManual})
		}
		if err == nil && taken.ID == "" {
			err = sandbox.CodeConflict.Errorf("sandbox %q has no workspace but in its checkpoints; see: respawn checkpoints %[1]s", in.Sandbox)
		}
		if s.outcome.Checkpoint = &taken; err != nil {
			return err
		}
		s.noteInexact(taken.ID, taken.Inexact)
		return do(s.inline("Saving the receipt"), steps.Save, s.withReceipt(steps.Writes{}))
	})
}

func (o *operation) noteInexact(checkpointID string, inexact bool) {
	if inexact {
		o.notice(fmt.Sprintf("checkpoint %s is inexact: files were being written, and could not be held still for long enough, "+
			"so a database among them may be damaged", checkpointID))
	}
}

// checkpointPeriodically has nobody to report to, so it leaves a failure as a warning in the record.
func (s *saga) checkpointPeriodically() error {
	if s.found.Container != sandbox.Running {
		return nil
	}
	_, err := s.takeCheckpoint(s.onHost(api.StepCheckpointing).optional(), s.record, steps.CheckpointOrder{Cause: sandbox.CausePeriodic, IfChanged: true})
	warning := ""
	if err != nil {
		warning = "the last periodic checkpoint failed: " + firstLine(err.Error())
		s.outcome.Failure = sandbox.Public(err)
	}
	if warning == s.record.Warning || sandbox.CodeOf(err) == sandbox.CodeCancelled {
		return nil
	}
	s.record.Warning = warning
	return s.write(recordingOutcome, steps.Writes{})
}

// Restore puts the workspace back as it was at a checkpoint, and leaves the sandbox running. It
// checkpoints first, so it can be undone in turn.
func Restore(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		r := &restoration{saga: s}
		return inOrder(
			s.look, s.refuseArchived, r.verify, s.plan, s.begin,
			when(s.newContainer, s.prepare),
			s.rehearseCheckpoint,

			s.onFailure(s.bringBack),
			s.quiesce,
			s.checkpoint(sandbox.CauseRestore),

			s.onFailure(s.removeMade),
			s.create,
			s.start,
			s.onFailure(r.putFilesBack),
			r.overwrite,
			s.setup,
			s.restoreSession,
			s.loadSession,
			r.keep,
			s.commit(sandbox.Running),
		)
	})
}

type restoration struct {
	*saga
	steps.VerifyResult
}

func (r *restoration) verify() (err error) {
	r.VerifyResult, err = get(r.anywhere("Verifying the checkpoint"), steps.VerifyCheckpoint, steps.ItemInput{Record: r.record, ID: r.in.Checkpoint})
	return err
}

func (r *restoration) overwrite() error {
	r.tell(fmt.Sprintf("The workspace was put back as it was at %s UTC, so later changes to files are gone. Running processes were ended.",
		r.Checkpoint.CreatedAt.UTC().Format("2006-01-02 15:04:05")))
	r.noteInexact(r.Checkpoint.ID, r.Checkpoint.Inexact)
	return r.overwriteWith(r.Checkpoint.ID)
}

func (r *restoration) overwriteWith(id string) error {
	return do(r.onHost(api.StepRestoringWorkspace), steps.OverwriteWorkspace, steps.ItemInput{Record: r.record, ID: id})
}

// keep makes the workspace as it is now the one that a resume brings back.
func (r *restoration) keep() error {
	_, err := r.takeCheckpoint(r.onHost("Checkpointing the result"), r.record, steps.CheckpointOrder{Cause: sandbox.CauseRestored, IfChanged: true})
	return err
}

func (r *restoration) putFilesBack() error {
	was := cmp.Or(r.outcome.Checkpoint, &sandbox.Checkpoint{ID: r.Newest}).ID
	if was == "" {
		return nil
	}
	return inOrder(
		func() error {
			_, err := get(r.onHost("Quiescing"), steps.Quiesce, r.record)
			return err
		},
		r.start,
		func() error { return r.overwriteWith(was) },
		r.keep,
	)
}
