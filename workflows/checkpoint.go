package workflows

import (
	"cmp"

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
			return inOrder(s.inspect, s.checkpointPeriodically)
		}
		return inOrder(s.needSandbox, s.checkpointOnRequest, s.saveReceipt)
	})
}

func (s *saga) checkpointOnRequest() error {
	var taken sandbox.Checkpoint
	if !s.loaded.HostLost {
		var err error
		order := steps.CheckpointOrder{Cause: cmp.Or(s.in.Cause, sandbox.CauseManual)}
		taken, err = s.takeCheckpoint(s.onHost(api.StepCheckpointing), s.record, order)
		if err != nil {
			return err
		}
	}
	if taken.ID == "" {
		return sandbox.CodeConflict.Errorf(
			"sandbox %q has no workspace but in its checkpoints; see: respawn checkpoints %[1]s", s.in.Sandbox)
	}
	s.outcome.Checkpoint = &taken
	s.noteIfInexact(taken.ID, taken.Inexact)
	return nil
}

// checkpointPeriodically has nobody to report to, so it leaves a failure as a warning in the record.
// The next one that succeeds clears the warning.
func (s *saga) checkpointPeriodically() error {
	if s.found.Container != sandbox.Running {
		return nil
	}
	err := s.checkpointIfChanged(s.onHost(api.StepCheckpointing).optional(), s.record, sandbox.CausePeriodic)
	warning := ""
	if err != nil {
		warning = "the last periodic checkpoint failed: " + firstLine(err.Error())
		s.outcome.Failure = sandbox.Public(err)
	}
	if warning == s.record.Warning || sandbox.CodeOf(err) == sandbox.CodeCancelled {
		return nil
	}
	s.record.Warning = warning
	return s.writeRecord(labelRecordingOutcome, steps.Writes{})
}
