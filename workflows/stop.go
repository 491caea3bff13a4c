package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Pause freezes a sandbox's processes, and with them its live turns and their deadlines.
func Pause(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		return inOrder(
			s.look, s.ifIdle, s.onlyIfRunning, s.begin,
			s.onFailure(s.bringBack),
			s.closeIfIdle,
			s.tryCheckpoint(sandbox.CausePeriodic),
			s.freeze,
			s.commit(sandbox.Paused),
		)
	})
}

func (s *saga) onlyIfRunning() error {
	switch state := s.record.State; {
	case state == sandbox.Running:
		return nil
	case state == sandbox.Paused || s.in.Auto:
		return inOrder(s.commit(state), done)
	}
	return sandbox.CodeConflict.Errorf("sandbox %q cannot be paused: its state is %s", s.record.Name, s.record.State)
}

// Stop ends a sandbox's processes and keeps its container and volumes.
func Stop(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		return inOrder(
			s.look, s.refuseArchived, s.ifIdle, s.begin,
			s.onFailure(s.bringBack),
			s.closeIfIdle,
			s.quiesce,
			s.tryCheckpoint(sandbox.CauseStop),
			s.stop("Stopping", false),
			func() error {
				if s.record.Current.Workspace == "" {
					return s.commit(sandbox.Recycled)()
				}
				return s.commit(sandbox.Stopped)()
			},
		)
	})
}
