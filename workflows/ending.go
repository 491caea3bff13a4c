package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// endingOf says how an operation ended. A turn that ended badly has its failure in its result.
func endingOf(result wire.Result, failure *sandbox.Error) wire.Ending {
	if failure == nil {
		failure = result.Failure
	}
	switch {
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

// recordEnding sets the workflow's search attribute, if the namespace has that attribute. hasAttribute
// is nil if the workflow has read nothing that says so.
func recordEnding(ctx workflow.Context, ending wire.Ending, hasAttribute *bool) {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	if hasAttribute == nil && sinceRelease2(ctx) {
		// If the check fails, the namespace is taken to lack the attribute.
		found, _ := get(newRunner(ctx).local("Checking the namespace"), steps.RecordsOutcomes, struct{}{})
		hasAttribute = &found
	}
	if hasAttribute != nil && *hasAttribute {
		// The key is valid, so this cannot fail.
		_ = workflow.UpsertTypedSearchAttributes(ctx, wire.OutcomeKey.ValueSet(string(ending)))
	}
}

// endWith is [recordEnding] for a workflow that has no [operation]. It returns err.
func endWith(ctx workflow.Context, err error) error {
	var failure *sandbox.Error
	if err != nil {
		failure = wire.Cause(err)
	}
	recordEnding(ctx, endingOf(wire.Result{}, failure), nil)
	return err
}
