package workflows

import (
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

// An idle timer only proposes a pause, a stop, a recycle or an archive. The saga declines the proposal
// if the sandbox turns out to be in use, which it checks in two steps: first from what the entity and
// the record know, and then by asking the guest. Neither step affects a user's own request.

func (s *saga) isIdleProposal() bool { return s.in.IfIdleFor != 0 }

// declineIfUsedLately ends a proposal that comes too soon after a turn or an operation. The entity
// makes none during a turn, so the check for live turns is only a backstop.
func (s *saga) declineIfUsedLately() error {
	if !s.isIdleProposal() {
		return nil
	}
	if s.hadLiveTurns() || s.now().Sub(s.record.ActiveAt) < s.in.IfIdleFor {
		s.outcome.Declined = true
		return errDone
	}
	return nil
}

// closeGuestOrDecline ends a proposal that the guest refuses, as it does while a command or a
// connection is live. A guest that accepts admits none from then on.
func (s *saga) closeGuestOrDecline() error {
	if !s.isIdleProposal() || s.found.Container != sandbox.Running {
		return nil
	}
	in := steps.IdleInput{Placement: s.before.Current, For: s.in.IfIdleFor}
	status, err := get(s.onOldHost("Asking if it is idle").optional(), steps.CloseIfIdle, in)
	if err != nil {
		return err
	}
	// Only the guest knows of commands and connections, and the next timer must count from those too.
	usedAt := s.now().Add(-max(status.IdleFor, 0))
	if usedAt.After(s.record.ActiveAt) {
		s.record.ActiveAt = usedAt
	}
	if status.Closed {
		return nil
	}
	s.outcome.Declined = true
	if err := s.writeRecord("Leaving it as it is", steps.Writes{}); err != nil {
		return err
	}
	return errDone
}
