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
			s.inspect, s.refuseArchived, s.refuseErrored,
			s.onFailure(s.bringBack),
			when(s.needsThaw, s.recordIntent, s.thaw),
			when(s.isReady, s.notePendingSettings, s.commit(sandbox.Running), endEarly),

			when(s.mayApplyPending, s.applyPending),
			s.notePendingSettings, s.plan, s.recordIntent,
			when(s.hasNewContainer, s.prepare),
			s.quiesce, // only for a container that runs and is not set up
			when(s.takesSecretsOut, s.checkpointBeforeMove),
			s.stopKeepingSlot,

			s.onFailure(s.removeMade),
			s.create,
			s.startOrMove,
			s.inParallel((*saga).restoreSession, s.restoreWorkspace),
			s.orLeaveInError(s.setup, s.loadSession),
			s.commit(sandbox.Running),
		)
	})
}

func (s *saga) isReady() bool { return s.found.Ready }

// needsThaw reports whether the container is paused, or runs with a guest that admits nothing.
func (s *saga) needsThaw() bool {
	return s.found.Container == sandbox.Paused || (s.found.Ready && s.found.Closed)
}

// mayApplyPending is false for settings that have failed before. Only a restart or a reset tries those again.
func (s *saga) mayApplyPending() bool { return !s.record.PendingFailed }

func (s *saga) thaw() error {
	status, err := get(s.onHost("Thawing"), steps.ThawContainer, s.record.Current)
	s.found.Ready = status.Ready
	return err
}
