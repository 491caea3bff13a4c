package guest

import (
	"context"
	"errors"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/transcript/mask"
	"github.com/respawn/respawn/sandbox"
)

// checkRun is one run of a check. As an io.Writer it takes the command's output, and keeps the end of that.
type checkRun struct {
	id      string
	secrets *secrets
	masker  mask.Stream
	output  []byte
	// done is closed once result and err are set.
	done   chan struct{}
	result sandbox.CheckResult
	err    error
}

func (r *checkRun) Write(p []byte) (int, error) {
	r.keep(r.masker.Push(r.secrets.masks(), p))
	return len(p), nil
}

func (r *checkRun) keep(masked []byte) {
	r.output = lastN(append(r.output, masked...), sandbox.MaxCheckOutputBytes)
}

func (s *server) check(ctx context.Context, in guestapi.CheckInput) (sandbox.CheckResult, error) {
	// The run outlives this call, so that a retry can attach to it.
	run, err := s.findOrStartCheck(context.WithoutCancel(ctx), in)
	if err != nil {
		return sandbox.CheckResult{}, err
	}
	select {
	case <-run.done:
		return run.result, run.err
	case <-ctx.Done():
		return sandbox.CheckResult{}, ctx.Err()
	}
}

func (s *server) findOrStartCheck(ctx context.Context, in guestapi.CheckInput) (*checkRun, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latestCheck != nil && s.latestCheck.id == in.ID {
		return s.latestCheck, nil
	}
	leave, err := s.gate.enterIfReady()
	if err != nil {
		return nil, err
	}
	run := &checkRun{id: in.ID, secrets: s.secrets, done: make(chan struct{})}
	s.latestCheck = run
	go func() {
		run.result, run.err = s.runCheck(ctx, in, run)
		leave()
		close(run.done)
	}()
	return run, nil
}

var errCheckTimedOut = errors.New("the check has timed out")

func (s *server) runCheck(ctx context.Context, in guestapi.CheckInput, run *checkRun) (sandbox.CheckResult, error) {
	ctx, cancel := withRunningTimeout(ctx, in.Timeout, errCheckTimedOut)
	defer cancel()
	output, err := s.newCapture(run)
	if err != nil {
		return sandbox.CheckResult{}, err
	}
	cmd := s.newChild(ctx, s.childEnv(nil), in.Command...)
	cmd.Stdout = output.writer
	cmd.Stderr = output.writer
	err = cmd.Run()
	output.finish()
	if cmd.ProcessState == nil {
		return sandbox.CheckResult{}, sandbox.CodeFailed.Errorf("the check could not be started: %v", err)
	}
	// A server that the check has left behind would be in the way of the next. Usually there is none to end.
	_ = killProcessGroup(cmd)
	if !s.gate.status().Ready {
		// The sandbox was quiesced, so the exit code says nothing of the project.
		return sandbox.CheckResult{}, errNotReady
	}

	run.keep(run.masker.Flush())
	result := sandbox.CheckResult{
		ExitCode: exitCode(cmd.ProcessState),
		Output:   guestapi.CutCheckOutput(string(run.output)),
	}
	if err != nil && ctx.Err() != nil {
		result.ExitCode = sandbox.TimedOutExitCode
		result.TimedOut = true
	}
	return result, nil
}
