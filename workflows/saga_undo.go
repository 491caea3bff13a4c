package workflows

import (
	"errors"
	"slices"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

// The compensations.

// removeMade removes what the operation may have created.
func (s *saga) removeMade() error {
	made := s.record.Current.Without(s.before.Current)
	if made.IsEmpty() {
		return nil
	}
	return unlessLost(do(s.on(made.Host, "Removing what was made"), steps.RemoveResources, made))
}

// bringBack returns the old container to the state that it was found in, on the settings that it had.
func (s *saga) bringBack() error {
	if len(s.before.Current.Volumes()) == 0 {
		return nil
	}
	s.backToBefore()
	now, err := get(s.onHost("Inspecting"), steps.Inspect, s.before.Current)
	switch {
	case err != nil:
		return err
	case now.Container == "":
		s.before = s.before.Observed(now)
		return nil
	case !s.live():
		return do(s.onHost("Stopping"), steps.StopContainer, steps.StartStopInput{Record: s.before})
	}
	var status guestapi.Status
	if now.Container != sandbox.Stopped && !s.rebooted {
		if status, err = get(s.onHost("Reopening"), steps.ThawContainer, s.before.Current); err != nil {
			return err
		}
	}
	if !status.Ready {
		if err := s.bootAgain(); err != nil {
			return err
		}
	}
	return when(func() bool { return s.found.Container == sandbox.Paused }, s.freeze)()
}

func (s *saga) bootAgain() error {
	s.seeding.Tried = false
	if err := inOrder(s.stop("Stopping", true), s.start, s.restoreWorkspace); err != nil || s.before.State == sandbox.Errored {
		return err
	}
	if err := s.setup(); err != nil {
		return err
	}
	_ = s.loadSession() // the next prompt tries again, and reports it
	s.before.Boot, s.before.Loaded, s.before.Notices = s.record.Boot, s.record.Loaded, s.record.Notices
	return nil
}

// erase leaves nothing of the sandbox, on any host that it may have touched or in the bucket.
func (s *saga) erase() error {
	return inOrder(s.removeStrays(records.Placement{}), func() error {
		return do(s.anywhere("Erasing it from the bucket"), steps.Erase, steps.EraseInput{Record: s.record, Before: s.started()})
	})
}

func (s *saga) removeStrays(kept records.Placement) verb {
	return func() (failures error) {
		hosts := []string{s.record.Current.Host}
		if s.loaded.HostLost {
			hosts = nil
		}
		if intent := s.record.Intent; intent != nil && intent.Making.Host != s.record.Current.Host {
			hosts = append(hosts, intent.Making.Host)
		}
		for _, name := range slices.DeleteFunc(hosts, func(name string) bool { return name == "" }) {
			err := do(s.on(name, "Removing containers and volumes"), steps.RemoveStrays, steps.StraysInput{SandboxID: s.record.ID, Kept: kept})
			failures = errors.Join(failures, unlessLost(err))
		}
		return failures
	}
}
