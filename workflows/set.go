package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/activities"
	"github.com/respawn/respawn/internal/store"
	"github.com/respawn/respawn/internal/wire"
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
	s.record = s.record.Want(wanted)
	return err
}

func changed(settings store.Settings, change *wire.Change) (store.Settings, error) {
	if change == nil {
		change = &wire.Change{}
	}
	if change.Replace {
		settings = store.Settings{Spec: sandbox.Spec{Git: sandbox.Git{Name: settings.Spec.Git.Name, Email: settings.Spec.Git.Email}}}
	}
	return settings.With(store.Settings{Spec: change.Spec, Uploads: change.Uploads}, change.Unset)
}

func (s *saga) adoptFiles() error {
	if s.in.Change == nil || s.in.Change.Uploads == (sandbox.Uploads{}) {
		return nil
	}
	return do(s.anywhere("Storing the uploaded files"), acts.AdoptFiles, activities.AdoptInput{SandboxID: s.record.ID, Name: s.record.Name, Uploads: s.in.Change.Uploads})
}
