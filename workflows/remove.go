package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Remove waits for nothing: it abandons every other operation, and then cannot be cancelled.
func Remove(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runOperation(ctx, in, func(o *operation) error {
		s := newSaga(o)
		if err := s.checkOwner(); err != nil {
			return err
		}
		answer, err := s.askEntity(wire.Ask{For: wire.EndAll})
		if err != nil {
			return err
		}
		if err := s.load(); err != nil {
			return err
		}
		if !s.exists() && answer.Ended > 0 {
			// The sandbox's creation was abandoned before it had written anything.
			s.reportRemoved()
			return nil
		}
		return inOrder(s.needSandbox, s.remove)
	})
}

func (s *saga) remove() error {
	s.before = s.record
	// The removal's intent replaces any earlier one, which may be all that names another host.
	if intent := s.record.Intent; intent != nil && intent.Making.Host != s.record.Current.Host {
		if err := s.removeStrays(); err != nil {
			return err
		}
	}
	s.record.Intent = nil
	if err := s.tryRecordIntent(); err != nil {
		return err
	}
	s.runToCompletion()
	if err := s.erase(); err != nil {
		return err
	}
	s.reportRemoved()
	return nil
}

// tryRecordIntent lets a removal go on if its intent cannot be written, since removing a sandbox is
// how a full bucket gets room.
func (s *saga) tryRecordIntent() error {
	s.attempts = optionalAttempts
	err := s.recordIntent()
	if sandbox.CodeOf(err) == sandbox.CodeFailed && sinceRelease2(s.ctx) {
		return nil
	}
	return err
}

// reportRemoved tells the user and the entity that there is no sandbox.
func (s *saga) reportRemoved() {
	s.loaded.Record = nil
	s.outcome.State = sandbox.Removed
	s.outcome.Generation = s.record.Current.Generation
	s.outcome.Watch = &steps.TimerState{State: sandbox.Removed}
}

// RemoveConversation removes one conversation and disturbs no other. With Force, the sandbox goes with its last.
func RemoveConversation(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		if err := s.needConversation(); err != nil {
			return err
		}
		isLast := s.loaded.Conversations == 1
		if isLast && !in.Force {
			return sandbox.CodeConflict.Errorf(
				"%s is the last conversation, and its sandbox would go with it; to remove both: respawn rm %s",
				in.Ref(), in.Sandbox)
		}
		if err := s.endLiveTurn(); err != nil {
			return err
		}
		if isLast {
			return s.remove()
		}
		return s.removeConversation()
	})
}

// endLiveTurn cancels any live turn of the request's conversation, and reads the records that it wrote.
func (s *saga) endLiveTurn() error {
	if !s.hadLiveTurns() {
		return nil
	}
	if _, err := s.askEntity(wire.Ask{For: wire.EndTurns}); err != nil {
		return err
	}
	return inOrder(s.load, s.needConversation)
}

// removeConversation leaves the conversation's turns to the next [Tidy], since forks may share them.
func (s *saga) removeConversation() error {
	conversation := s.loaded.Conversation
	s.record.ActiveAt = s.now()
	s.reportSandbox()
	removed := records.Conversation{Stamp: s.nextStamp(), ID: conversation.ID, Name: conversation.Name, Removed: true}
	writes := s.withReceipt(steps.Writes{Conversation: &removed})
	if err := s.writeRecord("Removing the conversation", writes); err != nil {
		return err
	}
	if s.record.Current.Container != "" && !s.loaded.HostLost {
		// A failure does no harm, since an idle agent ends by itself.
		in := steps.ItemInput{Record: s.record, ID: conversation.ID}
		_ = do(s.onHost("Ending its agent").optional(), steps.ForgetSession, in)
	}
	return nil
}
