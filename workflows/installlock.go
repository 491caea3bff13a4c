package workflows

import (
	"fmt"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// InstallLock runs, as its child, while an operation is making an install. Temporal runs one workflow of an id at a
// time, which makes this a lock for all hosts, and ends it with its parent, however that ends. Under another id it
// is the lock on a user's quota.
func InstallLock(ctx workflow.Context) (steps.InstallRelease, error) {
	var release steps.InstallRelease
	signals := workflow.GetSignalChannel(ctx, wire.ReleaseSignal)
	if err := workflow.Await(ctx, func() bool { return signals.Len() > 0 }); err != nil {
		return release, endWith(ctx, err)
	}
	signals.ReceiveAsync(&release)
	return release, endWith(ctx, nil)
}

// heldLock is an [InstallLock] that the saga holds.
type heldLock struct {
	ctx   workflow.Context
	child workflow.ChildWorkflowFuture
}

// tryLock returns nil if another operation holds the lock with an id.
func (s *saga) tryLock(id string) (*heldLock, error) {
	ctx := workflow.WithChildOptions(s.cleanupCtx, workflow.ChildWorkflowOptions{
		WorkflowID:            id,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
		ParentClosePolicy:     enums.PARENT_CLOSE_POLICY_TERMINATE,
		TypedSearchAttributes: workflow.GetTypedSearchAttributes(s.ctx),
	})
	child := workflow.ExecuteChildWorkflow(ctx, InstallLock)
	err := child.GetChildWorkflowExecution().Get(ctx, nil)
	if temporal.IsWorkflowExecutionAlreadyStartedError(err) {
		return nil, nil
	}
	if err != nil {
		return nil, wire.Cause(err)
	}
	return &heldLock{ctx: ctx, child: child}, nil
}

// release takes the error with which the install ended. Only the script's own failure is passed on to those that wait.
// After any other, one of them makes the install.
func (l *heldLock) release(holder records.Sandbox, err error) {
	var release steps.InstallRelease
	if sandbox.CodeOf(err) == steps.CodeSetupFailed {
		release.Failure = fmt.Sprintf("in the run for sandbox %q, which this one waited for, %v", holder.Name, err)
		release.Conditions = conditionsOf(holder)
	}
	// If either fails, the lock has ended already.
	_ = l.child.SignalChildWorkflow(l.ctx, wire.ReleaseSignal, release).Get(l.ctx, nil)
	_ = l.child.Get(l.ctx, nil)
}

func conditionsOf(record records.Sandbox) steps.InstallConditions {
	spec := record.Settings.Spec
	return steps.InstallConditions{Host: record.Current.Host, Memory: spec.Memory, Timeout: spec.SetupTimeout}
}

func (s *saga) awaitInstall(key string) error {
	const label = "Waiting for another sandbox's install"
	release, err := get(s.anywhere(label), steps.AwaitInstall, key)
	if release.Failure != "" && release.Conditions == conditionsOf(s.record) {
		return &sandbox.Error{Code: steps.CodeSetupFailed, Message: release.Failure, Step: label}
	}
	return err
}
