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
		return inOrder(s.look, s.refuseArchived, s.retire(sandbox.CauseRecycle, sandbox.Recycled))
	})
}

// Archive is [Recycle] with no way back but a fork.
func Archive(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		return inOrder(s.look, s.retire(sandbox.CauseArchive, sandbox.Archived))
	})
}

func (s *saga) retire(cause sandbox.Cause, state sandbox.State) verb {
	return func() error {
		return inOrder(
			s.ifIdle, s.begin,
			s.onFailure(s.bringBack),
			s.closeIfIdle,
			s.rehearseCheckpoint,
			s.quiesce,
			s.checkpoint(cause),
			s.letGo(state),
			s.commit(state),
			s.purgeNow,
		)
	}
}

// letGo takes the container and volumes out of the record. A sandbox that may return keeps its image.
func (s *saga) letGo(state sandbox.State) verb {
	return func() error {
		old := s.record.Current
		s.record.Current = records.Placement{Host: old.Host, Generation: old.Generation}
		if state == sandbox.Recycled {
			s.record.Current.System = old.System
		}
		return nil
	}
}
