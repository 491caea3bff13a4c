package activities

import (
	"context"
	"strings"

	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// FindTrial returns the running trial that an abort means, or nil. An abort that names none means the only one.
func (a *Activities) FindTrial(ctx context.Context, abort wire.Request) (*sandbox.Queued, error) {
	requestIDs, err := a.trialsMeantBy(ctx, abort)
	if err != nil {
		return nil, err
	}
	var found []sandbox.Queued
	for _, id := range requestIDs {
		progress, err := a.dispatch.Describe(ctx, wire.Request{Sandbox: abort.Sandbox, ID: id}.WorkflowID())
		if err != nil {
			return nil, err
		}
		if progress.Running && progress.Op.IsTrial() && progress.MayBeEndedBy(abort.By) {
			found = append(found, sandbox.Queued{RequestID: id, Name: string(progress.Op)})
		}
	}
	switch len(found) {
	case 0:
		return nil, nil
	case 1:
		return &found[0], nil
	}
	var commands strings.Builder
	for _, trial := range found {
		commands.WriteString("\n  respawn abort " + abort.Sandbox + " " + trial.RequestID + "  # " + trial.Name)
	}
	return nil, sandbox.CodeConflict.Errorf("several requests are running; name one:%s", commands.String())
}

func (a *Activities) trialsMeantBy(ctx context.Context, abort wire.Request) (requestIDs []string, _ error) {
	if abort.Target != "" {
		return []string{abort.Target}, nil
	}
	workflowIDs, err := a.dispatch.RunningTrials(ctx, abort.Sandbox)
	for _, id := range workflowIDs {
		requestIDs = append(requestIDs, strings.TrimPrefix(id, wire.EntityID(abort.Sandbox)+"/"))
	}
	return requestIDs, err
}

// CancelTrial cancels the workflow with an id, and returns its failure once it has ended, or nil if it had none.
func (a *Activities) CancelTrial(ctx context.Context, workflowID string) (*sandbox.Error, error) {
	if err := a.dispatch.Cancel(ctx, workflowID); err != nil {
		return nil, err
	}
	_, err := a.dispatch.Result(ctx, workflowID)
	if sandbox.CodeOf(err) != "" {
		return sandbox.AsError(err), nil
	}
	return nil, err
}
