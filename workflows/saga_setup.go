package workflows

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

// slowSetup is how long a setup.sh takes before its user is told of install.sh.
const slowSetup = 10 * time.Second

// setup runs setup.sh. If the guest finds the install stale, it runs install.sh first.
func (s *saga) setup() error {
	// A sandbox that is being brought back keeps the install that it had.
	reinstall := s.in.NoCache && s.outcome.Install != sandbox.InstallRan && s.hasNewContainer()
	result, err := s.runSetup(steps.SetupInput{CheckInstall: true, Reinstall: reinstall})
	if err != nil {
		return err
	}
	switch result.Install {
	case guestapi.NoInstall:
		s.hintAtInstall(result.Elapsed)
	case guestapi.InstallCurrent:
		s.outcome.Install = cmp.Or(s.outcome.Install, sandbox.InstallCached)
	case guestapi.InstallStale:
		if err := s.installInPlace(); err != nil {
			return err
		}
		_, err = s.runSetup(steps.SetupInput{})
	}
	return err
}

func (s *saga) runSetup(in steps.SetupInput) (steps.SetupResult, error) {
	running := s.scriptStep(api.StepRunningSetup, "")
	in.ItemInput = steps.ItemInput{Record: s.record, ID: running.SetupRun}
	result, err := get(running, steps.RunSetup, in)
	if result.Install == guestapi.InstallStale {
		// That run ended before its script, so it has no place in the log.
		s.record.SetupRuns = s.record.SetupRuns[:len(s.record.SetupRuns)-1]
	}
	return result, err
}

// scriptStep returns a step that runs a script, and lists that run in the record. The record has the runs of the last
// operation that had any, with those of its undo.
func (s *saga) scriptStep(label, idSuffix string) step {
	prefix := strconv.FormatInt(s.stamp.Epoch, 36) + "-"
	isEarlier := func(run string) bool { return !strings.HasPrefix(run, prefix) }
	ownRuns := slices.DeleteFunc(slices.Clone(s.record.SetupRuns), isEarlier)
	id := prefix + strconv.Itoa(len(ownRuns)+1) + idSuffix
	ownRuns = append(ownRuns, id)
	s.record.SetupRuns = ownRuns

	running := s.onHost(label)
	running.SetupRun = id
	return running
}

// hintAtInstall tells a sandbox's user, once, that a slow setup can be split.
func (s *saga) hintAtInstall(elapsed time.Duration) {
	if elapsed < slowSetup || s.record.HintedAtInstall {
		return
	}
	s.record.HintedAtInstall = true
	s.tellUser(fmt.Sprintf("setup.sh took %s, and runs at every start: move what it installs to .respawn/install.sh, "+
		"which runs once for all sandboxes with the same lock files", elapsed.Round(time.Second)))
}
