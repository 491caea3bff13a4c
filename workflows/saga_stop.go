package workflows

import (
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// This file has the steps that take a sandbox down. They act on the sandbox as the saga found it.

// hadProcesses reports whether the container was found running or paused.
func (s *saga) hadProcesses() bool {
	return s.found.Container == sandbox.Running || s.found.Container == sandbox.Paused
}

func (s *saga) onOldHost(label string) step { return s.on(s.before.Current.Host, label) }

// quiesce ends live turns and every process but the guest, and waits until those turns are recorded.
func (s *saga) quiesce() error {
	if s.hadProcesses() {
		quiesced, err := get(s.onOldHost("Quiescing"), steps.Quiesce, s.before)
		if err != nil {
			return err
		}
		if len(quiesced.Jobs) > 0 {
			*s.endedJobsNotice = guestapi.DescribeEndedJobs(quiesced.Jobs)
			s.tellUser(*s.endedJobsNotice)
		}
	}
	if !s.hadLiveTurns() {
		return nil
	}
	_, err := s.askEntity(wire.Ask{For: wire.AwaitTurns})
	return err
}

// hadLiveTurns reports whether any turn was under way when the entity started the saga.
func (s *saga) hadLiveTurns() bool { return !s.in.LiveSince.IsZero() }

// stop stops the container, which frees its slot under the host's limit.
func (s *saga) stop() error {
	err := s.stopContainer("Stopping", steps.StartStopInput{Record: s.before})
	if err == nil && s.hadProcesses() && s.found.StopLosesSystem {
		s.tellUser("the pod is deleted, and with it packages installed outside /workspace other than by install.sh")
	}
	return err
}

// stopKeepingSlot stops the container, and keeps its slot for the one that the saga starts next.
func (s *saga) stopKeepingSlot() error { return s.stopKeepingSlotAs("Stopping") }

func (s *saga) stopKeepingSlotAs(label string) error {
	return s.stopContainer(label, steps.StartStopInput{Record: s.before, KeepsSlot: true})
}

func (s *saga) stopContainer(label string, in steps.StartStopInput) error {
	if !s.hadProcesses() {
		return nil
	}
	return do(s.onOldHost(label), steps.StopContainer, in)
}

func (s *saga) freeze() error { return do(s.onOldHost("Pausing"), steps.PauseContainer, s.before) }

// purgeNow removes what the commit left unused, for an operation that is not done until that is gone.
// Other operations answer first, and leave it to their entity to start a [Purge].
func (s *saga) purgeNow() error {
	unused := s.outcome.Purge
	if unused == nil {
		return nil
	}
	s.outcome.Purge = nil
	s.runToCompletion()
	return ignoreLostHost(do(s.on(unused.Host, "Removing the container and volumes"), steps.RemoveResources, *unused))
}
