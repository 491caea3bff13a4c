package workflows

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

// compensate runs the undos, records the state that they left the sandbox in, and returns the failure
// to report. If the undos succeed the sandbox is as it was, and if one fails it is in error.
func (s *saga) compensate(failure *sandbox.Error) error {
	s.runToCompletion()
	s.labelPrefix = "Undo - "
	// This is read first because the undos put the record back.
	triedPending := s.before.Pending != nil && s.record.Pending == nil

	undoErr := s.runUndos()
	if s.abandoned() {
		return failure
	}
	s.undoFailed = undoErr != nil
	if !s.before.WasCreated() {
		// The undo of a creation erases the record, so there is none to write.
		failure.Compensated = undoErr == nil
		return withAftermath(failure, fmt.Sprintf("sandbox %q was not created", s.record.Name))
	}

	s.revertRecord()
	s.noteFailureInRecord(failure, triedPending)
	var aftermath string
	if undoErr == nil {
		failure.Compensated = true
		aftermath = s.describeUndone(triedPending)
	} else {
		aftermath = s.applyFailedUndo(failure, undoErr)
	}
	if *s.endedJobsNotice != "" {
		failure.Message += "\n" + *s.endedJobsNotice
	}
	if err := s.writeRecord(labelRecordingOutcome, steps.Writes{}); err != nil {
		return err
	}
	return withAftermath(failure, aftermath+s.setupLogHint(failure))
}

// runUndos runs every undo, the latest first, even if some fail.
func (s *saga) runUndos() error {
	var failures error
	for _, undo := range slices.Backward(s.undos) {
		err := undo()
		failures = errors.Join(failures, err)
	}
	return failures
}

// revertRecord drops from the record all that the operation meant to change. It keeps the runs of
// setup, so that the log of one that failed can be read.
func (s *saga) revertRecord() {
	setupRuns := s.record.SetupRuns
	s.record = s.before
	s.record.SetupRuns = setupRuns
}

// noteFailureInRecord keeps a resume from trying settings that have failed, and leaves a warning for
// an operation that no user was waiting for.
func (s *saga) noteFailureInRecord(failure *sandbox.Error, triedPending bool) {
	if failure.Code == sandbox.CodeCancelled {
		return
	}
	if triedPending && failure.Code != sandbox.CodeCapacity {
		s.record.PendingFailed = true
	}
	if s.in.Auto {
		op := strings.ToLower(string(s.in.Op))
		s.record.Warning = fmt.Sprintf("%s was due and failed: %s", op, firstLine(failure.Message))
	}
}

func (s *saga) describeUndone(triedPending bool) string {
	if triedPending {
		return fmt.Sprintf("sandbox %q is back on its earlier settings", s.record.Name)
	}
	state := string(s.record.State)
	if s.record.State == sandbox.Errored {
		state = "in error"
	}
	return fmt.Sprintf("sandbox %q is %s, as before", s.record.Name, state)
}

// applyFailedUndo sets the state of a sandbox that could not be put back, and returns that in words.
func (s *saga) applyFailedUndo(failure *sandbox.Error, undoErr error) string {
	name := s.record.Name
	if sandbox.CodeOf(undoErr) == codeHostLost {
		s.record = s.record.Observed(records.Observation{})
		return fmt.Sprintf("sandbox %q is %s, and can be resumed on another host", name, s.record.State)
	}
	reason := firstLine(undoErr.Error())
	s.record.State = sandbox.Errored
	s.record.Error = fmt.Sprintf("%s, and then the way back failed too: %s", firstLine(failure.Message), reason)
	return fmt.Sprintf("the way back failed too (%s), so sandbox %q is in error, with its files kept", reason, name)
}

// orLeaveInError is for an operation with no earlier container to go back to. If setup or the agent
// fails in the sequence, it commits the state error instead of compensating. That keeps the container,
// so that the user can mend it. Nobody would mend a trial's.
func (s *saga) orLeaveInError(sequence ...stepFunc) stepFunc {
	return func() error {
		err := inOrder(sequence...)
		code := sandbox.CodeOf(err)
		if s.isPartOfTrial() || (code != steps.CodeSetupFailed && code != guestapi.CodeAgentFailed) {
			return err
		}
		failure := sandbox.AsError(err)
		s.record.Error = firstLine(failure.Message)
		if err := inOrder(s.commit(sandbox.Errored), s.purgeNow); err != nil {
			return err
		}
		aftermath := fmt.Sprintf(
			"sandbox %q is in error: mend it with exec and restart it, or with set and reset it", s.record.Name)
		return withAftermath(failure, aftermath+s.setupLogHint(failure))
	}
}

// setupLogHint says where to read the output of setup, if that is what failed.
func (s *saga) setupLogHint(failure *sandbox.Error) string {
	if failure.Code != steps.CodeSetupFailed {
		return ""
	}
	return "; see: respawn log " + s.record.Name + " --setup"
}

// withAftermath adds what became of the sandbox to a failure's first line, ahead of any output that it quotes.
func withAftermath(failure *sandbox.Error, aftermath string) error {
	line, output, _ := strings.Cut(failure.Message, "\n")
	failure.Message = strings.TrimSpace(line + "; " + aftermath + "\n" + output)
	return failure
}
