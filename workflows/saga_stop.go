package workflows

import (
	"fmt"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// The verbs that take a sandbox down.

// live reports whether the sandbox was found with processes.
func (s *saga) live() bool {
	return s.found.Container == sandbox.Running || s.found.Container == sandbox.Paused
}

func (s *saga) onOldHost(label string) step { return s.on(s.before.Current.Host, label) }

// ifIdle ends a proposal that comes too soon after the sandbox's last turn or operation.
func (s *saga) ifIdle() error {
	if s.in.IfIdleFor > 0 && (!s.in.LiveSince.IsZero() || s.now().Sub(s.record.ActiveAt) < s.in.IfIdleFor) {
		s.outcome.Declined = true
		return errDone
	}
	return nil
}

// closeIfIdle ends a proposal that the guest refuses, as it does while a command or a connection is
// live. Otherwise the guest admits none from here on.
func (s *saga) closeIfIdle() error {
	if s.in.IfIdleFor == 0 || s.found.Container != sandbox.Running {
		return nil
	}
	status, err := get(s.onOldHost("Asking if it is idle").optional(), steps.CloseIfIdle, steps.IdleInput{Placement: s.before.Current, For: s.in.IfIdleFor})
	if err != nil {
		return err
	}
	if used := s.now().Add(-max(status.IdleFor, 0)); used.After(s.record.ActiveAt) {
		s.record.ActiveAt = used
	}
	if status.Closed {
		return nil
	}
	s.outcome.Declined = true
	return inOrder(func() error { return s.write("Leaving it as it is", steps.Writes{}) }, done)
}

func done() error { return errDone }

// quiesce ends live turns and every process but the guest, and waits until those turns are recorded.
func (s *saga) quiesce() error {
	if s.live() {
		quiesced, err := get(s.onOldHost("Quiescing"), steps.Quiesce, s.before)
		if err != nil {
			return err
		}
		if len(quiesced.Jobs) > 0 {
			*s.endedJobs = guestapi.DescribeEndedJobs(quiesced.Jobs)
			s.notice(*s.endedJobs)
		}
	}
	if s.in.LiveSince.IsZero() {
		return nil
	}
	_, err := s.ask(wire.Ask{For: wire.AwaitTurns})
	return err
}

func (s *saga) takeCheckpoint(at step, r records.Sandbox, order steps.CheckpointOrder) (sandbox.Checkpoint, error) {
	if r.Current.Workspace == "" {
		return sandbox.Checkpoint{}, nil
	}
	// Two that are asked for in one workflow task must not have one id.
	order.At = s.now().Add(time.Duration(*s.count) * time.Microsecond)
	return get(at, steps.TakeCheckpoint, steps.CheckpointInput{Record: r, CheckpointOrder: order})
}

// tryCheckpoint is for an operation that keeps the volumes, so a failure is only a notice.
func (s *saga) tryCheckpoint(cause sandbox.Cause) verb {
	return when(s.live, func() error {
		_, err := s.takeCheckpoint(s.onOldHost(api.StepCheckpointing).optional(), s.before, steps.CheckpointOrder{Cause: cause, IfChanged: true})
		return s.goOnWithout(err)
	})
}

// checkpoint is for an operation that destroys the workspace, which goes on without it only by force.
func (s *saga) checkpoint(cause sandbox.Cause) verb {
	return func() error {
		at := s.onOldHost(api.StepCheckpointing)
		if s.in.Force {
			at = at.optional()
		}
		taken, err := s.takeCheckpoint(at, s.before, steps.CheckpointOrder{Cause: cause, Thorough: true})
		if taken.ID != "" {
			s.outcome.Checkpoint = &taken
		}
		if s.in.Force {
			return s.goOnWithout(err)
		}
		return withoutCheckpoint(err)
	}
}

// rehearseCheckpoint finds out that a checkpoint cannot be taken while the processes are still
// untouched. It also leaves little for the one that counts.
func (s *saga) rehearseCheckpoint() error {
	if s.in.Force || (!s.found.Ready && s.found.Container != sandbox.Paused) {
		return nil
	}
	_, err := s.takeCheckpoint(s.onOldHost("Checkpointing ahead"), s.before, steps.CheckpointOrder{Cause: sandbox.CausePeriodic, IfChanged: true})
	return withoutCheckpoint(err)
}

func withoutCheckpoint(err error) error {
	if sandbox.CodeOf(err) != sandbox.CodeFailed {
		return err
	}
	failure := sandbox.AsError(err)
	failure.Message = fmt.Sprintf("no checkpoint could be taken: %s; --force goes on without one", firstLine(failure.Message))
	return failure
}

func (s *saga) goOnWithout(err error) error {
	if code := sandbox.CodeOf(err); err == nil || code == sandbox.CodeCancelled || code == codeHostLost {
		return err
	}
	s.notice("no checkpoint could be taken: " + err.Error())
	return nil
}

// stop returns once the container is down. With keepPlace, the operation starts one again.
func (s *saga) stop(label string, keepPlace bool) verb {
	return when(s.live, func() error {
		return do(s.onOldHost(label), steps.StopContainer, steps.StartStopInput{Record: s.before, HasPlace: keepPlace})
	})
}

func (s *saga) freeze() error { return do(s.onOldHost("Pausing"), steps.PauseContainer, s.before) }

// purgeNow removes what the commit left behind, for an operation that is not done until it is gone.
func (s *saga) purgeNow() error {
	old := s.outcome.Purge
	if old == nil {
		return nil
	}
	s.outcome.Purge = nil
	_ = s.toTheEnd()
	return unlessLost(do(s.on(old.Host, "Removing the container and volumes"), steps.RemoveResources, *old))
}

// unlessLost is for a removal: a host that is lost sweeps itself if it comes back.
func unlessLost(err error) error {
	if sandbox.CodeOf(err) == codeHostLost {
		return nil
	}
	return err
}
