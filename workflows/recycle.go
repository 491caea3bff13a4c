package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Recycle leaves a sandbox in the bucket alone. Nothing is destroyed before its checkpoint and the commit.
func Recycle(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		return inOrder(s.inspect, s.refuseArchived, s.moveToBucket(sandbox.CauseRecycle, sandbox.Recycled))
	})
}

// Archive is [Recycle] with no way back but a fork.
func Archive(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		return inOrder(s.inspect, s.moveToBucket(sandbox.CauseArchive, sandbox.Archived))
	})
}

func (s *saga) moveToBucket(cause sandbox.Cause, state sandbox.State) stepFunc {
	return func() error {
		return inOrder(
			s.declineIfUsedLately, s.recordIntent,
			s.onFailure(s.bringBack),
			s.closeGuestOrDecline,
			s.checkpointAhead,
			s.quiesce,
			s.requireCheckpoint(cause),
			s.clearPlacement(state),
			s.commit(state),
			s.purgeNow,
		)
	}
}

// clearPlacement takes the container and volumes out of the record, which has them purged after the
// commit. A sandbox that may be resumed keeps its own image.
func (s *saga) clearPlacement(state sandbox.State) stepFunc {
	return func() error {
		old := s.record.Current
		s.record.Current = records.Placement{Host: old.Host, Generation: old.Generation}
		if state == sandbox.Recycled {
			s.record.Current.System = old.System
		}
		return nil
	}
}
