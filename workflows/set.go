package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Set stores new settings, for the next restart, reset or start to apply. An allowlist holds at once.
func Set(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		return inOrder(
			s.needSandbox, s.refuseArchived,
			s.changeSettings, s.checkGrants,
			s.storeUploadedFiles,
			s.notePendingSettings,
			when(s.changesLiveAllowlist, s.checkEgress),
			s.commit(s.record.State),
			when(s.changesLiveAllowlist, s.applyEgress),
		)
	})
}

func (s *saga) changeSettings() error {
	earlier := s.record.Wanted()
	if earlier.Spec.Egress == nil && s.in.Change != nil && s.in.Change.Spec.Egress != nil {
		// If the gateway was about to be turned off, it stays on with the rules that it has.
		earlier.Spec.Egress = s.record.Settings.Spec.Egress
	}
	wanted, err := applyChange(earlier, s.in.Change)
	if err != nil {
		return err
	}
	s.record = s.record.WithWanted(wanted)
	return nil
}

// applyChange returns settings with a change, which may be nil. One that replaces them keeps only the
// name and email for git.
func applyChange(settings records.Settings, change *wire.Change) (records.Settings, error) {
	if change == nil {
		change = &wire.Change{}
	}
	if change.Replace {
		identity := sandbox.Git{Name: settings.Spec.Git.Name, Email: settings.Spec.Git.Email}
		settings = records.Settings{Spec: sandbox.Spec{Git: identity}}
	}
	return settings.With(records.Settings{Spec: change.Spec, Uploads: change.Uploads}, change.Unset)
}

func (s *saga) storeUploadedFiles() error {
	if s.in.Change == nil || s.in.Change.Uploads == (sandbox.Uploads{}) {
		return nil
	}
	in := steps.AdoptInput{SandboxID: s.record.ID, Name: s.record.Name, Uploads: s.in.Change.Uploads}
	return do(s.anywhere("Storing the uploaded files"), steps.AdoptFiles, in)
}

// changesLiveAllowlist reports whether a gateway may have the sandbox, with another allowlist than it is to have.
func (s *saga) changesLiveAllowlist() bool {
	before, after := s.loaded.Record.Settings.Spec.Egress, s.record.Settings.Spec.Egress
	mayHaveProcesses := s.record.Current.Container != "" && s.record.State != sandbox.Stopped && !s.loaded.HostLost
	return before != nil && mayHaveProcesses && !slices.Equal(before.Allow, after.Allow)
}

func (s *saga) checkEgress() error {
	return ignoreLostHost(do(s.onHost("Checking the allowlist"), steps.CheckEgress, s.record))
}

// applyEgress follows the commit, so that no gateway allows what the record does not. Only rm cuts it short.
func (s *saga) applyEgress() error {
	applying := s.onHost("Telling the gateway")
	applying.ctx = s.cleanupCtx
	if err := ignoreLostHost(do(applying, steps.ApplyEgress, s.record)); err != nil {
		return withAftermath(sandbox.AsError(err), "the allowlist is stored, and the gateway gets it once that is mended")
	}
	return nil
}
