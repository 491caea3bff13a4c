package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Set stores new settings, for the next restart, reset or start to apply.
func Set(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		return inOrder(
			s.needSandbox, s.refuseArchived,
			s.changeSettings,
			s.storeUploadedFiles,
			s.notePendingSettings,
			s.commit(s.record.State),
		)
	})
}

func (s *saga) changeSettings() error {
	wanted, err := applyChange(s.record.Wanted(), s.in.Change)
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
