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
		return inOrder(s.needSandbox, s.refuseArchived, s.want, s.adoptFiles, s.notePending, s.commit(s.record.State))
	})
}

func (s *saga) want() error {
	wanted, err := changed(s.record.Wanted(), s.in.Change)
	s.record = s.record.WithWanted(wanted)
	return err
}

func changed(settings records.Settings, change *wire.Change) (records.Settings, error) {
	if change == nil {
		change = &wire.Change{}
	}
	if change.Replace {
		settings = records.Settings{Spec: sandbox.Spec{Git: sandbox.Git{Name: settings.Spec.Git.Name, Email: settings.Spec.Git.Email}}}
	}
	return settings.With(records.Settings{Spec: change.Spec, Uploads: change.Uploads}, change.Unset)
}

func (s *saga) adoptFiles() error {
	if s.in.Change == nil || s.in.Change.Uploads == (sandbox.Uploads{}) {
		return nil
	}
	return do(s.anywhere("Storing the uploaded files"), steps.AdoptFiles, steps.AdoptInput{SandboxID: s.record.ID, Name: s.record.Name, Uploads: s.in.Change.Uploads})
}
