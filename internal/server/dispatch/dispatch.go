// Package ops submits requests to Temporal and follows the workflows that run them.
package dispatch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/wire"
)

// Client is a Temporal client that knows respawn's workflows by name.
type Client struct{ Temporal client.Client }

func entityOptions(name string) client.StartWorkflowOptions {
	return client.StartWorkflowOptions{
		ID: wire.EntityID(name), TaskQueue: wire.TaskQueue,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
		TypedSearchAttributes:    temporal.NewSearchAttributes(wire.SandboxKey.ValueSet(name)),
		StaticSummary:            "Orders the operations of sandbox " + name + " and keeps its idle timers",
	}
}

// Submit returns once a request is admitted. A request that is submitted again runs once.
func (c Client) Submit(ctx context.Context, request wire.Request) (admission wire.Admission, err error) {
	if err := request.Validate(); err != nil {
		return admission, err
	}
	if request.Op == wire.Drain {
		_, err := c.Temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
			ID: request.WorkflowID(), TaskQueue: wire.TaskQueue, WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		}, string(request.Op), wire.Input{Request: request})
		return admission, err
	}
	for again := (pace.Backoff{Longest: time.Second}); ; {
		update, err := c.Temporal.UpdateWithStartWorkflow(ctx, client.UpdateWithStartWorkflowOptions{
			StartWorkflowOperation: c.Temporal.NewWithStartWorkflowOperation(entityOptions(request.Sandbox), wire.EntityWorkflow, wire.Entity{Name: request.Sandbox}),
			UpdateOptions: client.UpdateWorkflowOptions{
				UpdateID: request.Digest(), UpdateName: wire.SubmitUpdate, Args: []any{request}, WaitForStage: client.WorkflowUpdateStageCompleted,
			},
		})
		if err == nil {
			err = update.Get(ctx, &admission)
		}
		if refusal, ok := errors.AsType[*temporal.ApplicationError](err); ok && refusal.HasDetails() {
			return admission, wire.Cause(err)
		}
		entityClosed := isNotFound(err) || temporal.IsApplicationError(err) // just as the update reached it
		if !entityClosed || again.Sleep(ctx) != nil {
			return admission, err
		}
	}
}

// Agenda returns what a sandbox's entity is doing. One that has completed is doing nothing.
func (c Client) Agenda(ctx context.Context, name string) (agenda wire.Agenda, err error) {
	answer, err := c.Temporal.QueryWorkflowWithOptions(ctx, &client.QueryWorkflowWithOptionsRequest{
		WorkflowID: wire.EntityID(name), QueryType: wire.AgendaQuery, QueryRejectCondition: enums.QUERY_REJECT_CONDITION_NOT_OPEN,
	})
	switch {
	case isNotFound(err) || (err == nil && answer.QueryRejected != nil):
		return agenda, nil
	case err != nil:
		return agenda, err
	}
	return agenda, answer.QueryResult.Get(&agenda)
}

// LastPoll returns when Temporal last heard a host's worker ask for work. It forgets after five minutes.
func (c Client) LastPoll(ctx context.Context, host string) (last time.Time, err error) {
	queue, err := c.Temporal.DescribeTaskQueue(ctx, wire.HostQueue(host), enums.TASK_QUEUE_TYPE_ACTIVITY)
	for _, poller := range queue.GetPollers() {
		if at := poller.GetLastAccessTime().AsTime(); at.After(last) {
			last = at
		}
	}
	return last, err
}

// Run submits a request and waits for its result.
func (c Client) Run(ctx context.Context, request wire.Request) (wire.Result, error) {
	if _, err := c.Submit(ctx, request); err != nil {
		return wire.Result{}, err
	}
	return c.Follow(ctx, request, func(Event) {})
}

// WakeEntity makes a sandbox's entity, which it starts if need be, read the record and set its timers.
func (c Client) WakeEntity(ctx context.Context, name string) error {
	_, err := c.Temporal.SignalWithStartWorkflow(ctx, wire.EntityID(name), wire.GlanceSignal, nil, entityOptions(name), wire.EntityWorkflow, wire.Entity{Name: name})
	return err
}

// Progress is how far a workflow has come.
type Progress struct {
	Op      wire.Op
	RunID   string
	Running bool
	Step    wire.Step
	// Detail is what the step last said of itself, or why it is being tried again.
	Detail string
}

// Describe returns a workflow's progress. Its Op is "" if there is no such workflow.
func (c Client) Describe(ctx context.Context, workflowID string) (Progress, error) {
	found, err := c.Temporal.DescribeWorkflowExecution(ctx, workflowID, "")
	if isNotFound(err) {
		return Progress{}, nil
	}
	if err != nil {
		return Progress{}, err
	}
	info := found.GetWorkflowExecutionInfo()
	progress := Progress{Op: wire.Op(info.GetType().GetName()), Running: info.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING}
	progress.RunID = info.GetExecution().GetRunId()
	for _, activity := range found.GetPendingActivities() {
		progress.Step = wire.ParseStep(activity.GetActivityId())
		_ = converter.GetDefaultDataConverter().FromPayloads(activity.GetHeartbeatDetails(), &progress.Detail) // most steps say nothing
		if failure := activity.GetLastFailure(); progress.Detail == "" && failure.GetApplicationFailureInfo() != nil {
			progress.Detail = fmt.Sprintf("trying again: %s", failure.GetMessage())
		}
	}
	return progress, nil
}

func isNotFound(err error) bool {
	_, ok := errors.AsType[*serviceerror.NotFound](err)
	return ok
}
