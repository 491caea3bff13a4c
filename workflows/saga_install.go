package workflows

import (
	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// This file has the steps that give a new workspace the result of install.sh.
//
// Which install a sandbox needs is known only once its repository has been cloned, and by then its container has been
// made. So that is made on a guess, which is nearly always right, and is made again if it was wrong.

// prepareWithGuess is [saga.prepare] for a saga that goes on to clone and to [saga.install].
func (s *saga) prepareWithGuess() error {
	s.record.Install = nil
	return s.prepareWith(steps.PrepareInput{Sandbox: s.record, GuessInstall: !s.in.NoCache})
}

// install moves the sandbox onto the install that its clone calls for, from the cache or else from a run of the script.
func (s *saga) install() error {
	if s.cloned.InstallKey == s.record.Install.Key() {
		return nil
	}
	needed, err := s.obtainInstall()
	if sandbox.CodeOf(err) == steps.CodeSetupFailed {
		// The sandbox may be left in error. Then no undo runs, and it must not stay on an install that it does not need.
		if err := s.switchTo(nil); err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	if needed != nil && needed.Unshared != "" {
		s.tellUser("the result of install.sh is not stored, so each sandbox runs it: " + needed.Unshared)
		needed = nil
	}
	return s.switchTo(needed)
}

// switchTo ends the search for an install.
func (s *saga) switchTo(install *records.Install) error {
	return s.inParallel((*saga).removeBuilder, func() error { return s.moveOnto(install) })()
}

// obtainInstall returns nil for a clone with no install.sh. Of all the operations that lack one install, on any host,
// one makes it while the others wait.
func (s *saga) obtainInstall() (*records.Install, error) {
	if s.cloned.InstallKey == "" {
		return nil, nil
	}
	if s.in.NoCache {
		return s.buildInstall()
	}
	for {
		if found, err := s.findInstall(); found != nil || err != nil {
			return found, err
		}
		lock, err := s.tryLock(wire.InstallLockID(s.cloned.InstallKey))
		if err != nil {
			return nil, err
		}
		if lock != nil {
			return s.buildInstallUnder(lock)
		}
		if err := s.awaitInstall(s.cloned.InstallKey); err != nil {
			return nil, err
		}
	}
}

func (s *saga) findInstall() (*records.Install, error) {
	in := steps.ItemInput{Record: s.record, ID: s.cloned.InstallKey}
	found, err := get(s.onHost("Looking for a cached install"), steps.FindInstall, in)
	for _, notice := range found.Notices {
		s.tellUser(notice)
	}
	return found.Install, err
}

// buildInstallUnder looks in the cache once more, since the lock's last holder may have filled it meanwhile.
func (s *saga) buildInstallUnder(lock *heldLock) (*records.Install, error) {
	install, err := s.findInstall()
	if install == nil && err == nil {
		install, err = s.buildInstall()
	}
	lock.release(s.record, err)
	return install, err
}

// buildInstall runs the script in a container of its own, and stores the result.
func (s *saga) buildInstall() (*records.Install, error) {
	s.builder = s.record.Current.Builder()
	s.undos = append(s.undos, s.removeBuilder)
	s.outcome.Install = sandbox.InstallRan

	running := s.scriptStep(api.StepRunningInstall, records.InstallRunSuffix)
	in := steps.BuildInput{
		Record: s.record,
		ID:     records.InstallID(s.cloned.InstallKey, s.now()),
		Run:    running.SetupRun,
		Inputs: s.cloned.InstallInputs,
	}
	if err := do(running, steps.BuildInstall, in); err != nil {
		return nil, err
	}
	install, err := get(s.onHost("Storing the install"), steps.StoreInstall, in)
	return &install, err
}

func (s *saga) removeBuilder() error {
	if s.builder.IsEmpty() {
		return nil
	}
	removing := s.on(s.builder.Host, "Removing the install's container")
	return ignoreLostHost(do(removing, steps.RemoveResources, s.builder))
}

// moveOnto replaces the container and the volumes that the saga has made with ones on an install, or on none. The clone
// comes along.
func (s *saga) moveOnto(install *records.Install) error {
	if install.Key() == s.record.Install.Key() {
		return nil
	}
	s.labelPrefix = "With the install - "
	if install == nil {
		s.labelPrefix = "Without the install - "
	}
	defer func() { s.labelPrefix = "" }()

	first := s.record.Current
	stop := steps.StartStopInput{Record: s.record, KeepsSlot: true}
	if err := do(s.onHost("Stopping"), steps.StopContainer, stop); err != nil {
		return err
	}
	if err := do(s.onHost("Removing the first container"), steps.RemoveResources, first); err != nil {
		return err
	}
	// The names are new, so that a late try of that removal cannot reach what has them.
	s.record.Current = s.before.NextPlacement(first.Host, s.stamp.Epoch+1)
	s.record.Install = install
	if err := inOrder(s.recordIntent, s.prepare, s.create, s.start); err != nil {
		return err
	}
	return s.cloneWith(steps.CloneInput{Earlier: first})
}

// installInPlace is for a sandbox whose install is stale, or cannot be shared. Nothing of that run is cached.
func (s *saga) installInPlace() error {
	s.outcome.Install = sandbox.InstallRan
	running := s.scriptStep(api.StepRunningInstall, records.InstallRunSuffix)
	if err := do(running, steps.InstallInPlace, steps.ItemInput{Record: s.record, ID: running.SetupRun}); err != nil {
		return err
	}
	s.tellUserAndAgents("install.sh was run again in the sandbox, and may have replaced what it installs.")
	return nil
}
