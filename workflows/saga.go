package workflows

import (
	"errors"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// saga is a lifecycle operation. It has four phases:
//
//  1. It inspects the sandbox and plans, which changes nothing.
//  2. It records its intent, from which the sandbox can be repaired if the workflow is terminated.
//  3. It does its work, and registers each undo ahead of the steps that it undoes.
//  4. It commits, with one write. Only after that may it destroy anything.
//
// A saga that makes and destroys nothing, such as Set, needs no intent and no undos.
// A failure or a cancellation between the intent and the commit runs the undos; see [saga.compensate].
type saga struct {
	*operation
	// before is the sandbox as it was found. Steps that take things down act on it, and steps that
	// bring things up act on record. A compensation writes it back, so an undo notes in it whatever
	// it could not put back as it was.
	before records.Sandbox
	// found is what the host had of the sandbox when the saga began.
	found records.Observation

	undos          []stepFunc
	intentRecorded bool // From here on, a failure must be compensated.
	pastUndoing    bool // The commit has been written, or may have been, so nothing may be undone.

	oldContainerRestarted bool // The old container was started again, perhaps on other settings.
	systemIsNew           bool // The container that was started is a new pod, even if it has the old one's name.
	workspaceIntact       bool // The container that was started needs no restore.

	// swapIntent, once it is set, goes into the intent.
	swapIntent *records.Swap
	// cloned is the result of the saga's clone, if it has made one.
	cloned steps.CloneResult
	// builder is where it has run install.sh, if it has.
	builder records.Placement

	// These are pointers so that steps which run in parallel share them; see [saga.inParallel].
	sessionRestore  *steps.SessionRestore
	endedJobsNotice *string // It names the background jobs that quiescing ended, if there were any.
}

const labelRecordingOutcome = "Recording the outcome"

func newSaga(o *operation) *saga {
	return &saga{operation: o, sessionRestore: &steps.SessionRestore{}, endedJobsNotice: new("")}
}

// runSaga reads the sandbox, clears up after any earlier operation that never ended, and runs body.
// It compensates if that fails.
func runSaga(ctx workflow.Context, in wire.Input, body func(*saga) error) (Outcome, error) {
	return runOperation(ctx, in, func(o *operation) error {
		s := newSaga(o)
		err := inOrder(s.load, s.clearEarlierIntent, func() error { return body(s) })
		if err == nil || errors.Is(err, errDone) {
			s.reportTimerState()
			return nil
		}
		if s.intentRecorded && !s.pastUndoing && !s.abandoned() {
			return s.compensate(sandbox.AsError(err))
		}
		return err
	})
}

// reportTimerState gives the entity what it sets its timers from. A request that was answered from
// its receipt has not looked at the sandbox, so it reports nothing.
func (s *saga) reportTimerState() {
	if !s.exists() || s.loaded.Receipt != nil {
		return
	}
	s.outcome.Watch = &steps.TimerState{
		State:           s.record.State,
		ActiveAt:        s.record.ActiveAt,
		Idle:            s.record.Settings.Spec.Idle,
		CheckpointEvery: s.loaded.CheckpointEvery,
	}
}

// inspect corrects the saga's copy of the record to what the host really has.
func (s *saga) inspect() error {
	if err := s.needSandbox(); err != nil {
		return err
	}
	if err := s.observeHost(); err != nil {
		return err
	}
	s.before = s.record.Observed(s.found)
	s.record = s.before
	return nil
}

// observeHost sets found. A host that is lost counts as having nothing.
func (s *saga) observeHost() error {
	placement := s.record.Current
	if len(placement.Volumes()) == 0 {
		return nil
	}
	if !s.loaded.HostLost {
		var err error
		s.found, err = get(s.onHost("Inspecting"), steps.Inspect, placement)
		if sandbox.CodeOf(err) != codeHostLost {
			return err
		}
	}
	s.tellUser(fmt.Sprintf("host %q is lost, and with it what changed after the last checkpoint", placement.Host))
	s.record.Current.System = ""
	return nil
}

// recordIntent writes the record as it was, with the names of all that the saga may make.
func (s *saga) recordIntent() error {
	record := s.before
	record.Stamp = s.nextStamp()
	record.Intent = &records.Intent{
		Operation: string(s.in.Op),
		Request:   s.in.ID,
		Making:    s.record.Current,
		Swap:      s.swapIntent,
	}
	err := do(s.local("Recording the intent"), steps.Save, steps.Writes{SandboxID: record.ID, Record: &record})
	if err == nil {
		s.intentRecorded = true
	}
	return err
}

// onFailure returns a step that registers an undo. It goes ahead of the steps that it undoes, since a
// step that fails may have had part of its effect.
func (s *saga) onFailure(undo stepFunc) stepFunc {
	return func() error {
		s.undos = append(s.undos, undo)
		return nil
	}
}

// inParallel returns a step that runs background beside a sequence of other steps. It waits for both
// even if one fails, and if both fail it returns the error of background.
//
// A coroutine must block on its own context, so background gets a copy of the saga. What it changes
// in that copy is lost, except through the fields that are pointers.
func (s *saga) inParallel(background func(*saga) error, sequence ...stepFunc) stepFunc {
	return func() error {
		finished, setFinished := workflow.NewFuture(s.ctx)
		started, setStarted := workflow.NewFuture(s.ctx)
		workflow.Go(s.ctx, func(ctx workflow.Context) {
			setStarted.SetError(nil)
			setFinished.SetError(background(s.copyWithContext(ctx)))
		})
		// This wait puts the first step of background first in the history.
		_ = started.Get(s.ctx, nil)

		sequenceErr := inOrder(sequence...)
		if err := finished.Get(s.ctx, nil); err != nil {
			return err
		}
		return sequenceErr
	}
}

func (s *saga) copyWithContext(ctx workflow.Context) *saga {
	operationCopy := *s.operation
	operationCopy.ctx = ctx
	sagaCopy := *s
	sagaCopy.operation = &operationCopy
	return &sagaCopy
}

// commit returns the step that calls [saga.commitAs].
func (s *saga) commit(state sandbox.State) stepFunc {
	return func() error { return s.commitAs(state) }
}

// commitInSameState is for a saga that starts and stops nothing.
func (s *saga) commitInSameState() error { return s.commitAs(s.record.State) }

// commitAs writes the record in its new state. That cannot be cancelled, and nothing is undone after it.
// What the record no longer names is left in the outcome, to be purged.
func (s *saga) commitAs(state sandbox.State) error {
	s.record.State = state
	s.record.Warning = ""
	if state != sandbox.Errored {
		s.record.Error = ""
	}
	if !s.isIdleProposal() {
		s.record.ActiveAt = s.now()
	}
	if unused := s.before.Current.Without(s.record.Current); !unused.IsEmpty() {
		s.outcome.Purge = &unused
	}
	s.reportSandbox()

	var writes steps.Writes
	if state != sandbox.Errored {
		writes = s.withReceipt(writes)
	}
	err := s.writeRecord(labelRecordingOutcome, writes)
	if err == nil {
		s.pastUndoing = true
		return nil
	}
	if s.abandoned() || !sinceRelease2(s.ctx) {
		return err
	}
	// The write may have landed, so only a repair, which reads the record, can tell what to undo.
	s.pastUndoing = true
	return withAftermath(sandbox.AsError(err),
		"the outcome could not be recorded, and respawn repairs the sandbox once the bucket works")
}

// reportSandbox copies what the result says of the sandbox from the record.
func (s *saga) reportSandbox() {
	s.outcome.SandboxID = s.record.ID
	s.outcome.State = s.record.State
	s.outcome.Generation = s.record.Current.Generation
	s.outcome.ContainerID = s.record.Current.ContainerID
}

// writeRecord saves the record with no intent, along with other writes. Only the sandbox's removal, or
// a long outage, makes it give up.
func (s *saga) writeRecord(label string, writes steps.Writes) error {
	s.record.Stamp = s.nextStamp()
	s.record.Intent = nil
	if *s.endedJobsNotice != "" {
		s.keepNotice(records.Notice{Text: *s.endedJobsNotice, Unseen: s.in.Auto})
	}
	writes.SandboxID = s.record.ID
	writes.Record = &s.record

	writing := s.anywhere(label)
	writing.ctx = s.cleanupCtx
	writing.attempts = persistentAttempts
	writing.isCommit = true
	return do(writing, steps.Commit, writes)
}
