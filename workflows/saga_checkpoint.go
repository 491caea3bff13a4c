package workflows

import (
	"fmt"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

// This file has the checkpoints that sagas take on their way.

// takeCheckpoint stores a sandbox's workspace. The result has no id if the sandbox has no workspace.
func (s *saga) takeCheckpoint(
	taking step, record records.Sandbox, order steps.CheckpointOrder,
) (sandbox.Checkpoint, error) {
	if record.Current.Workspace == "" {
		return sandbox.Checkpoint{}, nil
	}
	// The time gives the checkpoint its id, and it stands still within a workflow task. Adding the count
	// keeps two that are asked for in one task apart.
	order.At = s.now().Add(time.Duration(*s.activityCount) * time.Microsecond)
	return get(taking, steps.TakeCheckpoint, steps.CheckpointInput{Record: record, CheckpointOrder: order})
}

// checkpointIfChanged takes a checkpoint, unless the workspace still equals the newest.
func (s *saga) checkpointIfChanged(taking step, record records.Sandbox, cause sandbox.Cause) error {
	_, err := s.takeCheckpoint(taking, record, steps.CheckpointOrder{Cause: cause, IfChanged: true})
	return err
}

// tryCheckpoint is for an operation that keeps the volumes, so a failure is only a notice.
func (s *saga) tryCheckpoint(cause sandbox.Cause) stepFunc {
	return func() error {
		if !s.hadProcesses() {
			return nil
		}
		err := s.checkpointIfChanged(s.onOldHost(api.StepCheckpointing).optional(), s.before, cause)
		return s.tolerateCheckpointFailure(err)
	}
}

// requireCheckpoint is for an operation that destroys the workspace, so it goes on without one only by force.
func (s *saga) requireCheckpoint(cause sandbox.Cause) stepFunc {
	return func() error {
		taking := s.onOldHost(api.StepCheckpointing)
		if s.in.Force {
			taking = taking.optional()
		}
		taken, err := s.takeCheckpoint(taking, s.before, steps.CheckpointOrder{Cause: cause, BeforeRemoval: true})
		if taken.ID != "" {
			s.outcome.Checkpoint = &taken
		}
		if s.in.Force {
			return s.tolerateCheckpointFailure(err)
		}
		return suggestForce(err)
	}
}

// checkpointBeforeMove is [saga.requireCheckpoint] for operations that cannot be forced.
func (s *saga) checkpointBeforeMove() error {
	order := steps.CheckpointOrder{Cause: sandbox.CauseRecycle, BeforeRemoval: true}
	taken, err := s.takeCheckpoint(s.onOldHost(api.StepCheckpointing), s.before, order)
	if taken.ID != "" {
		s.outcome.Checkpoint = &taken
	}
	return err
}

// checkpointAhead comes before the processes are ended, so that an operation which cannot take its
// required checkpoint fails with them untouched. It also leaves little for that checkpoint to store.
func (s *saga) checkpointAhead() error {
	hasProcessesToSpare := s.found.Ready || s.found.Container == sandbox.Paused
	if s.in.Force || !hasProcessesToSpare {
		return nil
	}
	return suggestForce(s.checkpointIfChanged(s.onOldHost("Checkpointing ahead"), s.before, sandbox.CausePeriodic))
}

// suggestForce tells the user how to get past a checkpoint that failed.
func suggestForce(err error) error {
	if sandbox.CodeOf(err) != sandbox.CodeFailed {
		return err
	}
	failure := sandbox.AsError(err)
	reason := firstLine(failure.Message)
	failure.Message = fmt.Sprintf("no checkpoint could be taken: %s; --force goes on without one", reason)
	return failure
}

// tolerateCheckpointFailure turns a checkpoint's failure into a notice. A cancellation or a lost host
// still ends the operation.
func (s *saga) tolerateCheckpointFailure(err error) error {
	if err == nil {
		return nil
	}
	if code := sandbox.CodeOf(err); code == sandbox.CodeCancelled || code == codeHostLost {
		return err
	}
	s.tellUser("no checkpoint could be taken: " + err.Error())
	return nil
}
