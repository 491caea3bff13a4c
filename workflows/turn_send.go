package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

const (
	// overdueAfter is how long past turn_timeout a guest has to end a turn, before it is probed.
	overdueAfter = time.Minute
	// probeEvery is how often a guest is probed once its turn is overdue.
	probeEvery = 5 * time.Minute
)

// sendAndWait sends the prompt, if there is one to send, and returns how the turn ended. Once
// requestCtx is cancelled, it has the guest end the turn.
func (t *turn) sendAndWait(requestCtx workflow.Context) (steps.TurnEnd, error) {
	in := steps.SendInput{Thread: t.thread()}
	if t.agent != nil {
		in.Agent = &t.agent.AttachedAgent
	}
	if t.hostHasSandbox() {
		ended, err := t.sendOnHost(requestCtx, in)
		if sandbox.CodeOf(err) != codeHostLost {
			return ended, err
		}
	}
	// The turn's journal went with the sandbox, so any worker can close the transcript without it.
	t.loaded.HostLost = true
	in.HostLost = true
	return get(t.anywhere("Closing the transcript"), steps.SendPrompt, in)
}

func (t *turn) sendOnHost(requestCtx workflow.Context, in steps.SendInput) (steps.TurnEnd, error) {
	sending := t.onHost(api.StepWaitingForAgent)
	if in.Conversation.Sent.Request == t.in.ID {
		// The number lets this request's client follow the output. Another request's turn is not its to see.
		sending.Turn = in.Conversation.Turns + 1
	}
	var (
		ended    steps.TurnEnd
		err      error
		finished bool
	)
	workflow.Go(t.ctx, func(ctx workflow.Context) {
		sending.ctx = ctx
		ended, err = get(sending, steps.SendPrompt, in)
		finished = true
	})
	isFinished := func() bool { return finished }
	t.probeWhileOverdue(requestCtx, isFinished)
	t.cancelUntilFinished(isFinished)

	// Even an operation that is abandoned waits until its activity has stopped.
	waitCtx, _ := workflow.NewDisconnectedContext(t.ctx)
	_ = workflow.Await(waitCtx, isFinished)
	return ended, err
}

// probeWhileOverdue returns once the turn has finished, or the request is cancelled or abandoned.
//
// The guest enforces turn_timeout, since it alone knows how long it was paused. The timer here is for
// a guest that hangs: a probe that gets no answer stops the container, which ends the turn.
func (t *turn) probeWhileOverdue(requestCtx workflow.Context, isFinished func() bool) {
	timeout := time.Duration(t.record.Settings.Spec.TurnTimeout)
	if timeout < 0 {
		timeout = noTimeout
	}
	finishedOrCancelled := func() bool { return isFinished() || requestCtx.Err() != nil }
	wait := timeout + overdueAfter
	for !finishedOrCancelled() && !t.abandoned() {
		inTime, err := workflow.AwaitWithTimeout(t.ctx, wait, finishedOrCancelled)
		if !inTime && err == nil {
			_ = do(t.onHost("Checking on the guest").optional(), steps.ProbeGuest, t.record)
			wait = probeEvery
		}
	}
}

// cancelUntilFinished tells the guest to end the turn, if that has not finished. It does so again and
// again, since the prompt may still be on its way to the guest.
func (t *turn) cancelUntilFinished(isFinished func() bool) {
	wait := time.Second
	for !isFinished() && !t.abandoned() {
		_ = t.endTurn(sandbox.Cancelled)
		_, _ = workflow.AwaitWithTimeout(t.ctx, wait, isFinished)
		wait = min(2*wait, probeEvery)
	}
}

// endTurn has the guest end the conversation's turn, if that is live.
func (t *turn) endTurn(reason sandbox.StopReason) error {
	if !t.hostHasSandbox() {
		return nil
	}
	in := steps.EndTurnInput{Thread: t.thread(), Reason: reason}
	return do(t.onHost(api.StepEndingTurn).optional(), steps.EndTurn, in)
}
