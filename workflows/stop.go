package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Stop ends a sandbox's processes and keeps its container and volumes.
func Stop(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		return inOrder(
			s.inspect, s.refuseArchived, s.declineIfUsedLately, s.recordIntent,
			s.onFailure(s.bringBack),
			s.closeGuestOrDecline,
			s.quiesce,
			s.tryCheckpoint(sandbox.CauseStop),
			s.stop,
			s.commitStop,
		)
	})
}

// commitStop records a sandbox that has no workspace volume as recycled, since only the bucket has it.
func (s *saga) commitStop() error {
	if s.record.Current.Workspace == "" {
		return s.commitAs(sandbox.Recycled)
	}
	return s.commitAs(sandbox.Stopped)
}
