package workflows

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// saga is a lifecycle operation. It looks, writes its intent, works, and commits; if it fails
// before the commit, its undos run in reverse.
type saga struct {
	*operation
	// before is the sandbox as it was found. Steps that take things down act on it, and steps that
	// bring things up act on record.
	before records.Sandbox
	found  records.Observation

	undos []verb
	// begun: the intent is written. rebooted: the old container has been started again. whole: the
	// workspace of the one that was started is.
	begun, rebooted, whole, committed bool
	// seeding is shared with steps aside, as the outcome is.
	seeding *steps.SessionRestore
	// endedJobs has the notice of the background jobs that quiescing ended, and is shared too.
	endedJobs *string
}

func newSaga(o *operation) *saga {
	return &saga{operation: o, seeding: &steps.SessionRestore{}, endedJobs: new("")}
}

// runSaga reads the sandbox, repairs what an earlier operation left, and runs body.
func runSaga(ctx workflow.Context, in wire.Input, body func(*saga) error) (Outcome, error) {
	return run(ctx, in, func(o *operation) error {
		s := newSaga(o)
		err := inOrder(s.load, s.repair, func() error { return body(s) })
		switch {
		case err == nil || errors.Is(err, errDone):
			if s.exists() && s.loaded.Receipt == nil {
				s.outcome.Watch = &steps.TimerState{
					State: s.record.State, ActiveAt: s.record.ActiveAt, Idle: s.record.Settings.Spec.Idle, CheckpointEvery: s.loaded.CheckpointEvery,
				}
			}
			return nil
		case s.committed || !s.begun || s.abandoned():
			return err
		}
		return s.compensate(sandbox.AsError(err))
	})
}

// look makes the record say what the host has.
func (s *saga) look() (err error) {
	if err := s.needSandbox(); err != nil {
		return err
	}
	if p := s.record.Current; len(p.Volumes()) > 0 {
		if !s.loaded.HostLost {
			s.found, err = get(s.onHost("Inspecting"), steps.Inspect, p)
		}
		if s.loaded.HostLost || sandbox.CodeOf(err) == codeHostLost {
			s.notice(fmt.Sprintf("host %q is lost, and with it what changed after the last checkpoint", p.Host))
			s.record.Current.System, err = "", nil
		}
	}
	s.before = s.record.Observed(s.found)
	s.record = s.before
	return err
}

// begin writes the intent, from which an operation that is terminated can be repaired.
func (s *saga) begin() error {
	intended := s.before
	intended.Stamp, intended.Intent = s.nextStamp(), &records.Intent{Operation: string(s.in.Op), Request: s.in.ID, Making: s.record.Current}
	err := do(s.inline("Recording the intent"), steps.Save, steps.Writes{SandboxID: intended.ID, Record: &intended})
	s.begun = err == nil
	return err
}

// onFailure registers an undo, ahead of the steps that it undoes.
func (s *saga) onFailure(undo verb) verb {
	return func() error {
		s.undos = append(s.undos, undo)
		return nil
	}
}

// meanwhile runs verbs while steps that change no record run aside, and waits for both.
func (s *saga) meanwhile(aside func(*saga) error, verbs ...verb) verb {
	return func() error {
		done, finish := workflow.NewFuture(s.ctx)
		begun, begin := workflow.NewFuture(s.ctx)
		workflow.Go(s.ctx, func(ctx workflow.Context) {
			begin.SetError(nil)
			own, operation := *s, *s.operation // each coroutine blocks on its own context
			own.operation, operation.ctx = &operation, ctx
			finish.SetError(aside(&own))
		})
		_ = begun.Get(s.ctx, nil) // so the step aside is first in the history
		err := inOrder(verbs...)
		asideErr := done.Get(s.ctx, nil)
		return cmp.Or(asideErr, err)
	}
}

const recordingOutcome = "Recording the outcome"

// commit is one record write. It cannot be cancelled, and nothing is undone after it.
func (s *saga) commit(state sandbox.State) verb {
	return func() error {
		s.record.State, s.record.Warning = state, ""
		if state != sandbox.Errored {
			s.record.Error = ""
		}
		if s.in.IfIdleFor == 0 {
			s.record.ActiveAt = s.now()
		}
		if old := s.before.Current.Without(s.record.Current); !old.IsEmpty() {
			s.outcome.Purge = &old
		}
		s.describe()
		w := steps.Writes{SandboxID: s.record.ID}
		if state != sandbox.Errored {
			w = s.withReceipt(w)
		}
		err := s.write(recordingOutcome, w)
		if err == nil || s.abandoned() || !sinceRelease2(s.ctx) {
			s.committed = err == nil
			return err
		}
		s.committed = true // the write may have landed, so only a repair, which reads the record, can tell what to undo
		return explain(sandbox.AsError(err), "the outcome could not be recorded, and respawn repairs the sandbox once the bucket works", "")
	}
}

func (s *saga) describe() {
	s.outcome.State, s.outcome.Generation, s.outcome.ContainerID = s.record.State, s.record.Current.Generation, s.record.Current.ContainerID
	s.outcome.SandboxID = s.record.ID
}

// write saves the record, with no intent. Only the sandbox's removal, or a long outage, makes it give up.
func (s *saga) write(label string, w steps.Writes) error {
	s.record.Stamp, s.record.Intent = s.nextStamp(), nil
	if *s.endedJobs != "" {
		s.keepNotice(records.Notice{Text: *s.endedJobs, Unseen: s.in.Auto})
	}
	w.SandboxID, w.Record = s.record.ID, &s.record
	writing := s.anywhere(label)
	writing.ctx, writing.tries, writing.write = s.lasting, lastingTries, true
	return do(writing, steps.Commit, w)
}

// compensate undoes what was done, records how that left the sandbox, and returns the failure to report.
func (s *saga) compensate(failure *sandbox.Error) error {
	_ = s.toTheEnd()
	s.prefix = "Undo - "
	triedPending := s.before.Pending != nil && s.record.Pending == nil
	var undoErr error
	for _, undo := range slices.Backward(s.undos) {
		undoErr = errors.Join(undoErr, undo())
	}
	s.undoFailed = undoErr != nil && !s.abandoned()
	switch {
	case s.abandoned():
		return failure
	case !s.before.WasCreated():
		failure.Compensated = undoErr == nil
		return explain(failure, fmt.Sprintf("sandbox %q was not created", s.record.Name), "")
	}
	s.backToBefore()
	if triedPending && failure.Code != sandbox.CodeCancelled && failure.Code != sandbox.CodeCapacity {
		s.record.PendingFailed = true
	}
	if s.in.Auto && failure.Code != sandbox.CodeCancelled {
		s.record.Warning = fmt.Sprintf("%s was due and failed: %s", strings.ToLower(string(s.in.Op)), firstLine(failure.Message))
	}
	aftermath := s.settle(failure, undoErr, triedPending)
	if *s.endedJobs != "" {
		failure.Message += "\n" + *s.endedJobs
	}
	if err := s.write(recordingOutcome, steps.Writes{}); err != nil {
		return err
	}
	return explain(failure, aftermath, s.record.Name)
}

// backToBefore drops from the record all that the operation meant to change.
func (s *saga) backToBefore() {
	runs := s.record.SetupRuns
	s.record = s.before
	s.record.SetupRuns = runs
}

// settle sets the state that the undos left, and returns it in words.
func (s *saga) settle(failure *sandbox.Error, undoErr error, triedPending bool) string {
	name := s.record.Name
	switch {
	case sandbox.CodeOf(undoErr) == codeHostLost:
		s.record = s.record.Observed(records.Observation{})
		return fmt.Sprintf("sandbox %q is %s, and can be resumed on another host", name, s.record.State)
	case undoErr != nil:
		s.record.State = sandbox.Errored
		s.record.Error = fmt.Sprintf("%s, and then the way back failed too: %s", firstLine(failure.Message), firstLine(undoErr.Error()))
		return fmt.Sprintf("the way back failed too (%s), so sandbox %q is in error, with its files kept", firstLine(undoErr.Error()), name)
	}
	failure.Compensated = true
	if triedPending {
		return fmt.Sprintf("sandbox %q is back on its earlier settings", name)
	}
	return fmt.Sprintf("sandbox %q is %s, as before", name, strings.Replace(string(s.record.State), "error", "in error", 1))
}

// explain puts the aftermath on the failure's first line, ahead of any output that it quotes.
func explain(failure *sandbox.Error, aftermath, name string) error {
	line, output, _ := strings.Cut(failure.Message, "\n")
	if failure.Code == steps.CodeSetupFailed && name != "" {
		aftermath += "; see: respawn log " + name + " --setup"
	}
	failure.Message = strings.TrimSpace(line + "; " + aftermath + "\n" + output)
	return failure
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
