package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
)

// Check runs a trial's command in one of its sandboxes, while no turn is under way there. However the command ends,
// that is the result and no failure.
func Check(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runOperation(ctx, in, func(o *operation) error {
		return o.resumingIfNeeded(o.needRunning, o.runCheck)
	})
}

func (o *operation) runCheck() error {
	in := steps.CheckInput{ItemInput: steps.ItemInput{Record: o.record, ID: o.in.ID}, Command: *o.in.Check}
	result, err := get(o.onHost(api.StepRunningCheck), steps.RunCheck, in)
	o.outcome.Check = &result
	return err
}
