// Package dispatch submits requests to Temporal and follows the workflows that run them. It is part of the server.
package dispatch

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/wire"
)

// Client is a Temporal client that knows respawn's workflows by name. [Dial] makes one.
type Client struct {
	Temporal client.Client
	// converter is nil for a client that has the default one.
	converter converter.DataConverter
}

// payloads reads what a history holds, through the client's codec if it has one.
func (c Client) payloads() converter.DataConverter {
	if c.converter == nil {
		return converter.GetDefaultDataConverter()
	}
	return c.converter
}

func entityOptions(name string) client.StartWorkflowOptions {
	return client.StartWorkflowOptions{
		ID:                       wire.EntityID(name),
		TaskQueue:                wire.TaskQueue,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
		TypedSearchAttributes:    temporal.NewSearchAttributes(wire.SandboxKey.ValueSet(name)),
		StaticSummary:            "Orders the operations of sandbox " + name + " and keeps its idle timers",
	}
}

// Submit returns once a request is admitted. A request that is submitted again runs once.
func (c Client) Submit(ctx context.Context, request wire.Request) (wire.Admission, error) {
	if err := request.Validate(); err != nil {
		return wire.Admission{}, err
	}
	if !request.Op.HasEntity() {
		return wire.Admission{}, c.startDirectly(ctx, request)
	}
	backoff := pace.Backoff{Longest: time.Second}
	for {
		admission, err := c.updateEntity(ctx, request)
		if refusal, ok := errors.AsType[*temporal.ApplicationError](err); ok && refusal.HasDetails() {
			return admission, wire.Cause(err)
		}
		// An entity may complete just as the update reaches it. The next try starts a new one.
		entityClosed := isNotFound(err) || temporal.IsApplicationError(err)
		if !entityClosed || backoff.Sleep(ctx) != nil {
			return admission, err
		}
	}
}

// startDirectly is for an operation that no entity runs.
func (c Client) startDirectly(ctx context.Context, request wire.Request) error {
	options := client.StartWorkflowOptions{
		ID:                    request.WorkflowID(),
		Memo:                  request.Memo(),
		TaskQueue:             wire.TaskQueue,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
	}
	if request.Op.IsTrial() {
		options.TypedSearchAttributes = temporal.NewSearchAttributes(wire.SandboxKey.ValueSet(request.Sandbox))
		options.StaticSummary = request.Summary()
		options.StaticDetails = request.Details()
	}
	_, err := c.Temporal.ExecuteWorkflow(ctx, options, string(request.Op), wire.Input{Request: request})
	return err
}

// updateEntity hands a request to its sandbox's entity, which it starts if need be.
func (c Client) updateEntity(ctx context.Context, request wire.Request) (wire.Admission, error) {
	entity := wire.Entity{Name: request.Sandbox}
	start := c.Temporal.NewWithStartWorkflowOperation(entityOptions(entity.Name), wire.EntityWorkflow, entity)
	update, err := c.Temporal.UpdateWithStartWorkflow(ctx, client.UpdateWithStartWorkflowOptions{
		StartWorkflowOperation: start,
		UpdateOptions: client.UpdateWorkflowOptions{
			UpdateID:     request.Digest(),
			UpdateName:   wire.SubmitUpdate,
			Args:         []any{request},
			WaitForStage: client.WorkflowUpdateStageCompleted,
		},
	})
	if err != nil {
		return wire.Admission{}, err
	}
	var admission wire.Admission
	err = update.Get(ctx, &admission)
	return admission, err
}

// Run submits a request and waits for its result.
func (c Client) Run(ctx context.Context, request wire.Request) (wire.Result, error) {
	if _, err := c.Submit(ctx, request); err != nil {
		return wire.Result{}, err
	}
	f := &follower{client: c, workflowID: request.WorkflowID(), request: &request, report: func(Event) {}, endOnly: true}
	return f.follow(ctx)
}

// WakeEntity makes a sandbox's entity, which it starts if need be, read the record and set its timers.
func (c Client) WakeEntity(ctx context.Context, name string) error {
	_, err := c.Temporal.SignalWithStartWorkflow(ctx, wire.EntityID(name), wire.RereadSignal, nil,
		entityOptions(name), wire.EntityWorkflow, wire.Entity{Name: name})
	return err
}

func isNotFound(err error) bool {
	_, ok := errors.AsType[*serviceerror.NotFound](err)
	return ok
}
