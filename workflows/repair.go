package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// strayTime is how long a terminated workflow's activity may run on before it hears of that.
const strayTime = 2 * time.Second

// Repair follows an operation that was terminated, and so ran no compensation. It removes what
// that made, and brings the sandbox back to the state in its record.
func Repair(ctx workflow.Context, in wire.Input) (Outcome, error) {
	if err := workflow.Sleep(ctx, strayTime); err != nil {
		return Outcome{}, ended(ctx, err)
	}
	return runSaga(ctx, in, func(s *saga) error {
		if !s.exists() {
			return s.gone()
		}
		recorded := s.record.State
		if err := inOrder(s.removeStrays(s.record.Current), s.look); err != nil || s.found.Container == "" {
			return err
		}
		if recorded != sandbox.Errored {
			s.found.Container, s.before.State = recorded, recorded
		}
		if err := inOrder(s.begin, s.onFailure(s.bringBack), s.bringBack); err != nil {
			return err
		}
		s.backToBefore()
		return s.write(recordingOutcome, steps.Writes{})
	})
}

// repair clears the intent of an operation that never ended. A creation is undone and a removal
// finished. What else it left undone, the operation at hand finds by looking.
func (s *saga) repair() error {
	intent := s.record.Intent
	switch {
	case intent == nil || (intent.Request == s.in.ID && s.record.Stamp.Epoch >= s.started().UnixMicro()):
		return nil
	case !s.record.WasCreated() || wire.Op(intent.Operation) == wire.Remove || wire.Op(intent.Operation) == wire.RemoveConversation:
		err := s.erase()
		s.loaded.Record, s.loaded.Conversation = nil, nil
		return err
	}
	return inOrder(s.removeStrays(s.record.Current), func() error { return s.write("Clearing an earlier intent", steps.Writes{}) })
}

func (o *operation) awaitStrays() error {
	if err := workflow.Sleep(o.ctx, strayTime); err != nil {
		return wire.Cause(err)
	}
	return nil
}

// RepairTurn follows a turn that was terminated. It ends that turn and records it.
func RepairTurn(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return run(ctx, in, func(o *operation) error {
		if err := inOrder(o.awaitStrays, o.load); err != nil || o.loaded.Conversation == nil {
			return err
		}
		return (&turn{operation: o}).settleEarlier()
	})
}
