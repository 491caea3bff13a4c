package workflows

import (
	"cmp"

	"github.com/respawn/respawn/internal/server/steps"
)

// This file has the steps that decide which settings, container and volumes a sandbox will have. They
// change only the saga's copy of the record.

// applyPending makes the newest settings the ones to start on.
func (s *saga) applyPending() error {
	s.record.Settings = s.record.Wanted()
	s.record.Pending = nil
	s.record.PendingFailed = false
	return nil
}

// planClean names a new generation that shares nothing with the old. A sandbox with volumes stays on
// their host.
func (s *saga) planClean() error {
	host := s.before.Current.Host
	if len(s.before.Current.Volumes()) == 0 {
		var err error
		host, err = get(s.local("Choosing a host"), steps.PickHost, host)
		if err != nil {
			return err
		}
	}
	s.record.Current = s.before.NextPlacement(host, s.stamp.Epoch)
	return nil
}

// plan keeps the container if it can run the settings. Otherwise it names a new one, which takes over
// whichever volumes there are.
func (s *saga) plan() error {
	oldSettings, newSettings := s.before.Settings, s.record.Settings
	if !oldSettings.SameRepo(newSettings) {
		s.tellUser("the workspace keeps its files; for the new repository or branch: respawn reset " + s.record.Name)
	}
	old := s.before.Current
	sameImage := oldSettings.Spec.Image == newSettings.Spec.Image
	sameNetwork := oldSettings.Spec.Network == newSettings.Spec.Network &&
		(oldSettings.Spec.Egress == nil) == (newSettings.Spec.Egress == nil)
	if old.Container != "" && sameImage && sameNetwork && !s.takesSecretsOut() {
		return nil
	}

	if err := s.planClean(); err != nil {
		return err
	}
	next := &s.record.Current
	next.Workspace = cmp.Or(old.Workspace, next.Workspace)
	if s.takesSecretsOut() {
		s.tellUser("until now the agent could read secrets that are now kept out; change any that it may have copied")
	} else {
		next.StateVolume = cmp.Or(old.StateVolume, next.StateVolume)
	}
	if next.Host == old.Host && sameImage {
		next.System = old.System
	}
	return nil
}

// takesSecretsOut reports whether the old state volume must go, as it has the values of secrets that are to stay
// outside. The sessions then come from the bucket, where they are masked.
func (s *saga) takesSecretsOut() bool { return s.record.Settings.KeepsOutMoreThan(s.before.Settings) }

// hasNewContainer reports whether the plan is for another container than the one that was found.
func (s *saga) hasNewContainer() bool {
	return s.record.Current.Container != s.before.Current.Container
}
