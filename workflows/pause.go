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
			s.inspect, s.declineIfUsedLately, s.endUnlessRunning, s.recordIntent,
			s.onFailure(s.bringBack),
			s.closeGuestOrDecline,
			s.tryCheckpoint(sandbox.CausePeriodic),
			s.freeze,
			s.commit(sandbox.Paused),
		)
	})
}

// endUnlessRunning ends a pause that has nothing to freeze. That is a success if the sandbox is paused
// already or no user asked, and then the state that was found is recorded.
func (s *saga) endUnlessRunning() error {
	state := s.record.State
	if state == sandbox.Running {
		return nil
	}
	if state == sandbox.Paused || s.in.Auto {
		return inOrder(s.commit(state), endEarly)
	}
	return sandbox.CodeConflict.Errorf("sandbox %q cannot be paused: its state is %s", s.record.Name, state)
}
