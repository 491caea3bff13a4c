package workflows

import (
	"errors"
	"time"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// This file has the undos that sagas register with [saga.onFailure]. Each is registered ahead of the
// steps that it undoes, so it must work however far those got.

// removeMade removes the container and volumes that the operation may have created.
func (s *saga) removeMade() error {
	made := s.record.Current.Without(s.before.Current)
	if made.IsEmpty() {
		return nil
	}
	return ignoreLostHost(do(s.on(made.Host, "Removing what was made"), steps.RemoveResources, made))
}

// bringBack returns the old container to the state that it was found in, on the settings that it had.
func (s *saga) bringBack() error {
	if len(s.before.Current.Volumes()) == 0 {
		return nil
	}
	s.revertRecord()
	current, err := get(s.onHost("Inspecting"), steps.Inspect, s.before.Current)
	if err != nil {
		return err
	}
	if current.Container == "" {
		// There is no container to bring back, which the record must then say.
		s.before = s.before.Observed(current)
		return nil
	}
	if !s.hadProcesses() {
		return do(s.onHost("Stopping"), steps.StopContainer, steps.StartStopInput{Record: s.before})
	}
	if err := s.reopenOrReboot(current); err != nil {
		return err
	}
	if s.found.Container == sandbox.Paused {
		return s.freeze()
	}
	return nil
}

// reopenOrReboot gets the old container running and set up. If its processes are still those that the
// saga found, it is enough to let them go on.
func (s *saga) reopenOrReboot(current records.Observation) error {
	if current.Container == sandbox.Stopped || s.oldContainerRestarted {
		return s.reboot()
	}
	status, err := get(s.onHost("Reopening"), steps.ThawContainer, s.before.Current)
	if err != nil {
		return err
	}
	if status.Ready {
		return nil
	}
	return s.reboot()
}

// reboot starts the old container afresh, and runs its setup again.
func (s *saga) reboot() error {
	// Any session that the saga restored went into the new state volume, and not into this one.
	s.sessionRestore.Tried = false
	if err := inOrder(s.stopKeepingSlot, s.start, s.restoreWorkspace); err != nil {
		return err
	}
	if s.before.State == sandbox.Errored {
		// It was not set up when it was found, and its setup would only fail again.
		return nil
	}
	if err := s.setup(); err != nil {
		return err
	}
	// If the session does not load, the next prompt tries again and reports it.
	_ = s.loadSession()

	// The record is reverted once more before it is written, and what the reboot changed must survive that.
	s.before.Boot = s.record.Boot
	s.before.Loaded = s.record.Loaded
	s.before.Notices = s.record.Notices
	return nil
}

// erase leaves nothing of the sandbox, on any host that it may have touched or in the bucket.
func (s *saga) erase() error {
	if err := s.removeAllExcept(records.Placement{}); err != nil {
		return err
	}
	in := steps.EraseInput{Record: s.record, Before: s.startedAt()}
	if s.in.Op == wire.Create && s.isPartOfTrial() {
		// A run that has found no room asks again, with the same uploads.
		in.Before = time.Time{}
	}
	return do(s.anywhere("Erasing it from the bucket"), steps.Erase, in)
}

// removeStrays removes the sandbox's containers and volumes that its record does not name.
func (s *saga) removeStrays() error { return s.removeAllExcept(s.record.Current) }

// removeAllExcept tries every host that may have something of the sandbox, even if one fails.
func (s *saga) removeAllExcept(kept records.Placement) error {
	var failures error
	for _, host := range s.hostsTouched() {
		in := steps.StraysInput{SandboxID: s.record.ID, Kept: kept}
		err := do(s.on(host, "Removing containers and volumes"), steps.RemoveStrays, in)
		failures = errors.Join(failures, ignoreLostHost(err))
	}
	return failures
}

// hostsTouched lists the sandbox's host unless that is lost, and any other that its intent names.
func (s *saga) hostsTouched() []string {
	var hosts []string
	own := s.record.Current.Host
	if own != "" && !s.loaded.HostLost {
		hosts = append(hosts, own)
	}
	if intent := s.record.Intent; intent != nil && intent.Making.Host != "" && intent.Making.Host != own {
		hosts = append(hosts, intent.Making.Host)
	}
	return hosts
}
