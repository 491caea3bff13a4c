package dispatch

import (
	"context"
	"fmt"

	"go.temporal.io/api/workflowservice/v1"

	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Attempts returns those of a try or a run as they are now.
func (c Client) Attempts(ctx context.Context, workflowID string) ([]sandbox.Attempt, error) {
	answer, err := c.Temporal.QueryWorkflow(ctx, workflowID, "", wire.AttemptsQuery)
	if err != nil {
		return nil, err
	}
	var attempts []sandbox.Attempt
	err = answer.Get(&attempts)
	return attempts, err
}

// RunningTrials returns the workflow ids of a sandbox's trials. Temporal's list may be a moment behind.
func (c Client) RunningTrials(ctx context.Context, name string) ([]string, error) {
	// A valid name has nothing that a query would take for its own syntax.
	if err := sandbox.ValidateName(name); err != nil {
		return nil, err
	}
	query := fmt.Sprintf("%s = '%s' AND ExecutionStatus = 'Running'", wire.SandboxAttribute, name)
	listed, err := c.Temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: query})
	var ids []string
	for _, running := range listed.GetExecutions() {
		if wire.Op(running.GetType().GetName()).IsTrial() {
			ids = append(ids, running.GetExecution().GetWorkflowId())
		}
	}
	return ids, err
}

// Cancel asks a workflow to end. One that has ended already is no error.
func (c Client) Cancel(ctx context.Context, workflowID string) error {
	if err := c.Temporal.CancelWorkflow(ctx, workflowID, ""); !isNotFound(err) {
		return err
	}
	return nil
}
