package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Restart stops a sandbox and starts it on its newest settings. The workspace and installed
// packages stay. If it does not come up, it is brought back on the settings that last worked.
func Restart(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		return inOrder(
			s.inspect, s.refuseArchived, s.applyPending, s.plan, s.recordIntent,
			s.prepare,

			s.onFailure(s.bringBack),
			s.quiesce,
			s.tryCheckpoint(sandbox.CauseRestart),
			when(s.takesSecretsOut, s.checkpointBeforeMove),
			s.stopKeepingSlot,

			s.onFailure(s.removeMade),
			s.create, // only for a new image or network, or if the container is gone
			s.startOrMove,
			s.restoreWorkspace,
			s.setup,
			s.restoreSession,
			s.loadSession,
			s.commit(sandbox.Running),
		)
	})
}
