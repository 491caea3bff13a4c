package workflows

import (
	"cmp"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// endingOf says how an operation ended.
func endingOf(result wire.Result, failure *sandbox.Error) wire.Ending {
	switch failure = cmp.Or(failure, result.Failure); {
	case failure == nil && result.Declined:
		return wire.Declined
	case failure == nil:
		return wire.Done
	case failure.Code == sandbox.CodeCancelled:
		return wire.Cancelled
	case failure.Compensated:
		return wire.Compensated
	}
	return wire.Failed
}

// recordEnding sets the search attribute, if the namespace has it. known is nil if no record that
// the workflow read has said whether it does.
func recordEnding(ctx workflow.Context, ending wire.Ending, known *bool) {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	if known == nil && sinceRelease2(ctx) {
		has, _ := get(newRunner(ctx).inline("Checking the namespace"), steps.RecordsOutcomes, struct{}{}) // then it is taken not to
		known = &has
	}
	if known != nil && *known {
		_ = workflow.UpsertTypedSearchAttributes(ctx, wire.OutcomeKey.ValueSet(string(ending))) // the key is valid
	}
}

// ended is [recordEnding] for a workflow that no entity runs as a request. It returns err.
func ended(ctx workflow.Context, err error) error {
	var failure *sandbox.Error
	if err != nil {
		failure = wire.Cause(err)
	}
	recordEnding(ctx, endingOf(wire.Result{}, failure), nil)
	return err
}
