package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// strayActivityWait is how long a terminated workflow's activity may run on before it hears of that.
const strayActivityWait = 2 * time.Second

// Repair follows an operation that was terminated, and so ran no compensation. It removes what
// that made, and brings the sandbox back to the state in its record.
func Repair(ctx workflow.Context, in wire.Input) (Outcome, error) {
	if err := workflow.Sleep(ctx, strayActivityWait); err != nil {
		return Outcome{}, endWith(ctx, err)
	}
	return runSaga(ctx, in, (*saga).repair)
}

// repair runs after [saga.clearEarlierIntent], as the body of every saga does.
func (s *saga) repair() error {
	if !s.exists() {
		s.reportRemoved()
		return nil
	}
	// An intent is written with the sandbox as it was, so this is the state from before the operation.
	recordedState := s.record.State
	if err := inOrder(s.removeStrays, s.inspect); err != nil {
		return err
	}
	if s.found.Container == "" {
		return nil
	}
	// bringBack returns to the state that was found, so the recorded state is put in its place. The
	// state error does not say whether the container ran, so then that stays as it is.
	if recordedState != sandbox.Errored {
		s.found.Container = recordedState
		s.before.State = recordedState
	}
	// If bringBack fails, it is tried once more as the undo, and then the sandbox is left in error.
	if err := inOrder(s.recordIntent, s.onFailure(s.bringBack), s.bringBack); err != nil {
		return err
	}
	s.revertRecord()
	return s.writeRecord(labelRecordingOutcome, steps.Writes{})
}

const labelClearingIntent = "Clearing an earlier intent"

// clearEarlierIntent clears up after an operation that never ended. A creation is undone and a removal
// is finished, which both leave no sandbox. A swap is taken back. For any other operation it removes
// what that made, and the saga at hand finds out the rest when it inspects the sandbox.
func (s *saga) clearEarlierIntent() error {
	intent := s.record.Intent
	if intent == nil || s.wroteIntent(intent) {
		return nil
	}
	if s.record.IsSwapping() {
		return s.takeBackSwap()
	}
	op := wire.Op(intent.Operation)
	if !s.record.WasCreated() || op == wire.Remove || op == wire.RemoveConversation {
		err := s.erase()
		s.loaded.Record = nil
		s.loaded.Conversation = nil
		return err
	}
	if err := s.removeStrays(); err != nil {
		return err
	}
	return s.writeRecord(labelClearingIntent, steps.Writes{})
}

// wroteIntent reports whether an intent is from this very run, and not from an earlier one of its request.
func (s *saga) wroteIntent(intent *records.Intent) bool {
	return intent.Request == s.in.ID && s.record.Stamp.Epoch >= s.startedAt().UnixMicro()
}

// RepairTurn follows a turn that was terminated. It ends that turn and records it.
func RepairTurn(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runOperation(ctx, in, func(o *operation) error {
		if err := workflow.Sleep(o.ctx, strayActivityWait); err != nil {
			return wire.Cause(err)
		}
		if err := o.load(); err != nil {
			return err
		}
		if o.loaded.Conversation == nil {
			return nil
		}
		t := &turn{operation: o}
		return t.recordUnfinishedTurn()
	})
}
