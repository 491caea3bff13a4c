package workflows

import (
	"cmp"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Abort cancels the lifecycle operation that is running, or any request by its id. It returns once
// that has undone itself, or has ended because it was past its commit.
func Abort(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return run(ctx, in, func(o *operation) error {
		if err := o.load(); err != nil {
			return err
		}
		answer, err := o.ask(wire.Ask{For: wire.EndRequest})
		switch {
		case err != nil:
			return err
		case answer.Ended == 0 && !o.exists():
			return o.needSandbox()
		case answer.Ended == 0 && in.Target != "":
			return sandbox.CodeNotFound.Errorf("sandbox %q has no request %.200q running or queued; see: respawn status %[1]s", in.Sandbox, in.Target)
		case answer.Ended > 0:
			o.outcome.Aborted = &answer.Request
		}
		if failure := cmp.Or(answer.Failure, answer.Result.Failure); failure != nil {
			o.outcome.Undone = true
			o.notice(firstLine(failure.Message))
		}
		if o.exists() && o.record.WasCreated() {
			// It is optional, since the bucket may be what was stuck.
			_ = do(o.inline("Saving the receipt").optional(), steps.Save, o.withReceipt(steps.Writes{}))
		}
		return nil
	})
}
