package workflows

import (
	"slices"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/wire"
)

// startJob runs a job as a child workflow.
func (e *entity) startJob(j *job) {
	// The running jobs are in the order of their starts, so the first live turn is the oldest.
	if oldest := slices.IndexFunc(e.running, (*job).isLiveTurn); oldest >= 0 {
		j.LiveSince = e.running[oldest].startedAt
	}
	options := e.childOptions(e.ctx, j.FullWorkflowID())
	options.ParentClosePolicy = enums.PARENT_CLOSE_POLICY_REQUEST_CANCEL
	options.Memo = j.Memo()
	options.StaticSummary = j.Summary()
	options.StaticDetails = j.Details()
	childCtx, cancel := workflow.WithCancel(workflow.WithChildOptions(e.ctx, options))

	j.startedAt = workflow.Now(childCtx)
	j.cancel = cancel
	j.child = workflow.ExecuteChildWorkflow(childCtx, string(j.Op), j.Input)
	e.running = append(e.running, j)
	workflow.Go(e.ctx, func(ctx workflow.Context) {
		err := j.child.Get(ctx, &j.outcome)
		e.finishJob(j, err)
		e.notifyChanged()
	})
}

func (e *entity) childOptions(ctx workflow.Context, id string) workflow.ChildWorkflowOptions {
	if short := wire.Shorten(id); short != id && sinceRelease2(ctx) {
		id = short
	}
	return workflow.ChildWorkflowOptions{
		WorkflowID:            id,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		WaitForCancellation:   true,
		TypedSearchAttributes: temporal.NewSearchAttributes(wire.SandboxKey.ValueSet(e.Name)),
	}
}

// finishJob takes note of the end of a job's workflow.
func (e *entity) finishJob(j *job, err error) {
	j.done = true
	e.running = slices.DeleteFunc(e.running, func(other *job) bool { return other == j })
	if temporal.IsWorkflowExecutionAlreadyStartedError(err) {
		// The request had been run before, so nothing has happened now.
		return
	}
	if err != nil {
		j.failure = wire.Cause(err)
	}
	if j.isWithdrawn() {
		return
	}
	e.followUp(j, temporal.IsTerminatedError(err))
	e.Clock.updateAfter(j, workflow.Now(e.ctx))
}

// followUp starts whatever a job's end calls for.
func (e *entity) followUp(j *job, terminated bool) {
	switch {
	case terminated && j.isLifecycle():
		e.enqueueRepair()
	case terminated && j.isTurn() && j.Op != wire.Summarize && j.Op != wire.Check:
		e.enqueueTurnRepair(j.Conversation)
	case j.outcome.Next != "":
		// A steering message that no live turn took becomes the next prompt.
		e.enqueueUrgent(wire.Request{
			ID:           j.outcome.Next,
			Op:           wire.Turn,
			Sandbox:      e.Name,
			Conversation: j.Conversation,
			By:           j.By,
			Prompt:       j.Prompt,
		})
	case j.outcome.Purge != nil:
		e.startPurge(j.FullWorkflowID()+"+purge", *j.outcome.Purge)
	}
}

func (e *entity) enqueueRepair() { e.enqueueUrgent(e.autoRequest(wire.Request{Op: wire.Repair})) }

func (e *entity) enqueueTurnRepair(conversation string) {
	e.enqueueUrgent(e.autoRequest(wire.Request{Op: wire.RepairTurn, Conversation: conversation}))
}

// startPurge starts a child that may outlive the entity.
func (e *entity) startPurge(id string, unused records.Placement) {
	e.inBackground(func(ctx workflow.Context) {
		options := e.childOptions(ctx, id)
		options.ParentClosePolicy = enums.PARENT_CLOSE_POLICY_ABANDON
		options.StaticSummary = unused.Container
		ctx = workflow.WithChildOptions(ctx, options)
		// If the purge does not start, the next sweep removes what it would have.
		_ = workflow.ExecuteChildWorkflow(ctx, Purge, unused).GetChildWorkflowExecution().Get(ctx, nil)
	})
}
