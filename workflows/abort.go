package workflows

import (
	"cmp"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Abort cancels any request by its id, or else the lifecycle operation that is running, or else a trial. It returns
// once that has undone itself, or has ended because it was past its commit.
func Abort(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runOperation(ctx, in, func(o *operation) error {
		if err := o.load(); err != nil {
			return err
		}
		answer, err := o.askEntity(wire.Ask{For: wire.EndRequest})
		if err == nil && (answer.Ended == 0 || answer.WasUpkeep) {
			answer, err = o.endAnyTrial(answer)
		}
		if err != nil {
			return err
		}
		if err := o.reportAborted(answer); err != nil {
			return err
		}
		sandboxIsGone := answer.Request.Name == string(wire.Run)
		if o.exists() && o.record.WasCreated() && !sandboxIsGone {
			// The receipt is optional, since the bucket may be what was stuck.
			_ = do(o.local(labelSavingReceipt).optional(), steps.Save, o.withReceipt(steps.Writes{}))
		}
		return nil
	})
}

// endAnyTrial answers as the entity would, had it run the trial. If there is none, the entity's own answer stands.
func (o *operation) endAnyTrial(fromEntity wire.Answer) (wire.Answer, error) {
	trial, err := get(o.local("Looking for a trial"), steps.FindTrial, o.in.Request)
	if err != nil || trial == nil {
		return fromEntity, err
	}
	cancelling := o.anywhere("Cancelling the " + strings.ToLower(trial.Name))
	cancelling.attempts = persistentAttempts
	workflowID := wire.Request{Sandbox: o.in.Sandbox, ID: trial.RequestID}.WorkflowID()
	failure, err := get(cancelling, steps.CancelTrial, workflowID)
	return wire.Answer{Ended: 1, Request: *trial, Failure: failure}, err
}

// reportAborted says what was ended. To have found nothing is an error only if the sandbox does
// not exist, or a request was named.
func (o *operation) reportAborted(answer wire.Answer) error {
	if answer.Ended == 0 {
		if err := o.needSandbox(); err != nil {
			return err
		}
		if o.in.Target != "" {
			return sandbox.CodeNotFound.Errorf(
				"sandbox %q has no request %.200q running or queued; see: respawn status %[1]s", o.in.Sandbox, o.in.Target)
		}
		return nil
	}
	o.outcome.Aborted = &answer.Request
	if failure := cmp.Or(answer.Failure, answer.Result.Failure); failure != nil {
		o.outcome.Undone = true
		o.tellUser(firstLine(failure.Message))
	}
	return nil
}
