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
	return run(ctx, in, func(o *operation) error {
		s := newSaga(o)
		answer, err := s.ask(wire.Ask{For: wire.EndAll})
		if err == nil {
			err = s.load()
		}
		if err != nil {
			return err
		}
		if !s.exists() && answer.Ended > 0 { // its creation was abandoned before it left a trace
			return s.gone()
		}
		return inOrder(s.needSandbox, s.remove)
	})
}

func (s *saga) remove() error {
	s.before = s.record
	if intent := s.record.Intent; intent != nil && intent.Making.Host != s.record.Current.Host {
		if err := s.removeStrays(s.record.Current)(); err != nil {
			return err
		}
	}
	s.record.Intent = nil
	return inOrder(s.beginRemoval, s.toTheEnd, s.erase, s.gone)
}

// beginRemoval goes on without its intent if that cannot be written, since removing a sandbox is how
// a full bucket gets room.
func (s *saga) beginRemoval() error {
	s.tries = optionalTries
	err := s.begin()
	if sandbox.CodeOf(err) == sandbox.CodeFailed && sinceRelease2(s.ctx) {
		return nil
	}
	return err
}

func (s *saga) gone() error {
	s.loaded.Record = nil
	s.outcome.State, s.outcome.Generation = sandbox.Removed, s.record.Current.Generation
	s.outcome.Watch = &steps.TimerState{State: sandbox.Removed}
	return nil
}

// RemoveConversation removes one conversation and disturbs no other. With Force, the sandbox goes with its last.
func RemoveConversation(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		if err := s.needConversation(); err != nil {
			return err
		}
		last := s.loaded.Conversations == 1
		if last && !in.Force {
			return sandbox.CodeConflict.Errorf("%s is the last conversation, and its sandbox would go with it; to remove both: respawn rm %s", in.Ref(), in.Sandbox)
		}
		if !in.LiveSince.IsZero() {
			if _, err := s.ask(wire.Ask{For: wire.EndTurns}); err != nil {
				return err
			}
			if err := inOrder(s.load, s.needConversation); err != nil { // the turn that ended wrote a newer record
				return err
			}
		}
		if last {
			return s.remove()
		}
		return s.forget(*s.loaded.Conversation)
	})
}

// forget leaves the conversation's turns to the next tidying, since forks may share them.
func (s *saga) forget(c records.Conversation) error {
	s.record.ActiveAt = s.now()
	s.describe()
	removed := records.Conversation{Stamp: s.nextStamp(), ID: c.ID, Name: c.Name, Removed: true}
	err := s.write("Removing the conversation", s.withReceipt(steps.Writes{Conversation: &removed}))
	if err == nil && s.record.Current.Container != "" && !s.loaded.HostLost {
		_ = do(s.onHost("Ending its agent").optional(), steps.ForgetSession, steps.ItemInput{Record: s.record, ID: c.ID}) // an idle agent ends by itself
	}
	return err
}

// Purge removes what an operation set aside.
func Purge(ctx workflow.Context, old records.Placement) error {
	r := newRunner(ctx)
	r.tries = lastingTries
	return ended(ctx, unlessLost(do(r.on(old.Host, "Purging the old container"), steps.RemoveResources, old)))
}
