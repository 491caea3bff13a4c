package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// RecycleResume looks first, and does the least that gets a sandbox running: nothing, a thaw, a
// start, or a new container filled from the bucket. If it fails, it removes what it made.
func RecycleResume(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		return inOrder(
			s.look, s.refuseArchived, s.refuseErrored,
			s.onFailure(s.bringBack),
			when(s.asleep, s.begin, s.thaw),
			when(s.ready, s.notePending, s.commit(sandbox.Running), done),

			when(s.pendingUntried, s.applyPending), s.notePending, s.plan, s.begin,
			when(s.newContainer, s.prepare),
			s.quiesce, // of a container that runs and is not set up
			s.stop("Stopping", true),

			s.onFailure(s.removeMade),
			s.create,
			s.start,
			s.meanwhile((*saga).restoreSession, s.restoreWorkspace),
			s.orLeaveInError(s.setup, s.loadSession),
			s.commit(sandbox.Running),
		)
	})
}

func (s *saga) ready() bool { return s.found.Ready }

func (s *saga) asleep() bool {
	return s.found.Container == sandbox.Paused || (s.found.Ready && s.found.Closed)
}

func (s *saga) pendingUntried() bool { return !s.record.PendingFailed }

func (s *saga) thaw() error {
	status, err := get(s.onHost("Thawing"), steps.ThawContainer, s.record.Current)
	s.found.Ready = status.Ready
	return err
}
