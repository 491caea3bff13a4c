package workflows

import (
	"fmt"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

// This file has the steps that bring a sandbox up. They act on the record as the saga will leave it.

// prepare finds the secrets and the image, so that a lack of either shows before anything is stopped.
func (s *saga) prepare() error { return s.prepareWith(steps.PrepareInput{Sandbox: s.record}) }

func (s *saga) prepareWith(in steps.PrepareInput) error {
	preparing := s.local("Checking the settings")
	if s.hasNewContainer() {
		preparing = s.onHost(api.StepGettingImage)
	}
	prepared, err := get(preparing, steps.Prepare, in)
	if err != nil {
		return err
	}
	if s.record.Settings.Spec.Egress != nil && !prepared.BehindGateway {
		return sandbox.CodeConflict.Errorf("host %q runs an earlier release of respawn, which has no gateway: "+
			"upgrade its worker, or: respawn drain %[1]s", s.record.Current.Host)
	}
	if s.before.Current.System != "" && prepared.System == "" {
		s.tellUser("the packages that the fork brought along are gone: it runs on its spec's image")
	}
	s.record.Current.Image = prepared.Image
	s.record.Current.System = prepared.System
	s.record.Install = prepared.Install
	for _, notice := range prepared.Notices {
		s.tellUser(notice)
	}
	return nil
}

// create makes the container, if the plan is for a new one.
func (s *saga) create() error {
	if !s.hasNewContainer() {
		return nil
	}
	id, err := get(s.onHost(api.StepCreatingContainer), steps.CreateContainer, s.record)
	s.record.Current.ContainerID = id
	return err
}

func (s *saga) start() error {
	s.oldContainerRestarted = !s.hasNewContainer()
	s.record.Boot = s.stamp.Epoch
	s.record.Loaded = records.LoadedAgent{}
	in := steps.StartStopInput{Record: s.record, KeepsSlot: s.hadProcesses()}
	status, err := get(s.onHost(api.StepStarting), steps.StartContainer, in)
	s.workspaceIntact = status.WorkspaceIntact
	s.systemIsNew = status.NewSystem
	if status.Notice != "" {
		s.tellUser(status.Notice)
	}
	return err
}

// startOrMove is [saga.start] for a container that may have old volumes. If the runtime cannot give it those, the saga
// saves what it can of them, and goes on with new ones. The old ones are purged after the commit, as always.
func (s *saga) startOrMove() error {
	stranded := s.start()
	if sandbox.CodeOf(stranded) != records.CodeStranded {
		return stranded
	}
	s.labelPrefix = "Moving - "
	defer func() { s.labelPrefix = "" }()
	if err := inOrder(s.removeMade, s.checkpointBeforeMove); err != nil {
		return err
	}
	// The names are new, so that a late try of that removal cannot reach what has them.
	s.record.Current = s.before.NextPlacement(s.record.Current.Host, s.stamp.Epoch+1)
	if err := inOrder(s.recordIntent, s.prepare, s.create, s.start); err != nil {
		return err
	}
	s.tellUser("the sandbox was moved to new volumes, as " + stranded.Error())
	return nil
}

// clone fills the workspace from the spec's repository, or makes it empty if the spec has none.
func (s *saga) clone() error { return s.cloneWith(steps.CloneInput{}) }

func (s *saga) cloneWith(in steps.CloneInput) error {
	label := api.StepMakingWorkspace
	if s.record.Settings.Spec.Repo != "" {
		label = api.StepCloning
	}
	s.record.WorkspaceSince = s.record.Current.Generation
	in.Sandbox = s.record
	cloned, err := get(s.onHost(label), steps.Clone, in)
	s.cloned = cloned
	for _, notice := range cloned.Notices {
		s.tellUser(notice)
	}
	return err
}

// restoreWorkspace fills a workspace that is not intact from its newest checkpoint, or clones it if it has none.
func (s *saga) restoreWorkspace() error {
	if s.workspaceIntact {
		if s.hasNewContainer() || s.systemIsNew {
			s.tellUserAndAgents("The sandbox has a new container with the same workspace. " + s.packagesGone())
		}
		return nil
	}
	s.outcome.Seeded = true
	restored, err := get(s.onHost(api.StepRestoringWorkspace), steps.RestoreWorkspace, s.record)
	if err != nil {
		return err
	}
	if restored.From.ID != "" {
		s.noteRestored(restored)
		return nil
	}
	if restored.Damaged > 0 {
		s.tellUser("every checkpoint of the workspace is damaged")
	}
	s.tellUserAndAgents("The sandbox was rebuilt, and its workspace made anew from the repository. " + s.packagesGone())
	return s.clone()
}

// noteRestored says which changes a workspace that was filled from a checkpoint may lack.
func (s *saga) noteRestored(restored steps.RestoreResult) {
	from := restored.From
	if restored.Damaged > 0 {
		s.tellUser(fmt.Sprintf("%d newer checkpoints are damaged, so the newest whole one was used: %s",
			restored.Damaged, from.ID))
		s.tellUserAndAgents(
			"The sandbox was rebuilt from an older checkpoint, so the latest changes to files are lost. " + s.packagesGone())
	} else {
		s.tellUserAndAgents("The sandbox was rebuilt, with the workspace as of its last checkpoint. " + s.packagesGone())
	}
	if restored.WithoutInstall {
		s.tellUser("the install under the checkpoint is damaged, so only the sandbox's own files were restored")
	}
	s.noteIfInexact(from.ID, from.Inexact)
	if !s.hasEveryChange(from) {
		s.tellUser(fmt.Sprintf("the workspace's volume was lost, and with it any change after checkpoint %s of %s UTC",
			from.ID, from.CreatedAt.UTC().Format(time.DateTime)))
	}
}

// hasEveryChange reports whether nothing can have happened to the earlier volume after a checkpoint.
func (s *saga) hasEveryChange(checkpoint sandbox.Checkpoint) bool {
	takenByThisSaga := s.outcome.Checkpoint != nil && s.outcome.Checkpoint.ID == checkpoint.ID
	if takenByThisSaga || !s.before.WasCreated() {
		return true
	}
	return s.loaded.Record.State == sandbox.Recycled && checkpoint.Cause == sandbox.CauseRecycle
}

// restoreSession fills the state volume, if that is new.
func (s *saga) restoreSession() error {
	if s.record.Current.StateVolume == s.before.Current.StateVolume {
		return nil
	}
	s.outcome.Seeded = true
	restored, err := get(s.onHost("Restoring the session"), steps.RestoreSession, s.record)
	*s.sessionRestore = restored
	return err
}

// loadSession loads the conversation used last. The others load when they are next prompted.
func (s *saga) loadSession() error { return s.loadSessionAs(api.StepLoadingConversation) }

func (s *saga) loadSessionAs(label string) error {
	in := steps.LoadSessionInput{Record: s.record, Seeding: *s.sessionRestore}
	agent, err := get(s.onHost(label), steps.LoadSession, in)
	// After a failure this is empty, so neither the record nor the result claims any memory.
	s.record.Loaded = agent
	s.noteMemory(agent)
	return err
}
