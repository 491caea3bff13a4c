package service

import (
	"cmp"
	"context"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/tokens"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// operateOn is [Service.operate] for a request with no text, on the sandbox with a name or an id.
func (s *Service) operateOn(ctx context.Context, call Call, name string, request wire.Request) (api.Outcome, error) {
	request.Sandbox = s.nameOf(ctx, name)
	return s.operate(ctx, call, request, nil)
}

// operate runs a request, and then reads the sandbox as the request left it.
func (s *Service) operate(
	ctx context.Context, call Call, request wire.Request, prepare preparation,
) (api.Outcome, error) {
	ticket, result, err := s.run(ctx, call, request, prepare)
	outcome := api.Outcome{
		Sandbox:    api.NameOnly(request.Sandbox),
		Ticket:     ticket,
		Seeded:     result.Seeded,
		Install:    cmp.Or(result.Install, sandbox.InstallNone),
		Notices:    result.Notices,
		Checkpoint: result.Checkpoint,
		Made:       result.Made,
		Kept:       result.Kept,
	}
	if err != nil {
		return outcome, err
	}
	// Even a brief call must read if its result may be an old one, to see that the sandbox still exists.
	if result.State != sandbox.Removed && (!call.Brief || call.MayRepeat) {
		if err := s.readSandbox(ctx, call, result, &outcome); err != nil {
			return outcome, err
		}
	}
	// A later operation may have begun since, so these come from the result and not from the read.
	if decidesState(request.Op, result) {
		outcome.State = result.State
		outcome.Generation = result.Generation
		outcome.ContainerID = result.ContainerID
	}
	return outcome, nil
}

func (s *Service) readSandbox(ctx context.Context, call Call, result wire.Result, outcome *api.Outcome) error {
	now, err := s.Status(ctx, outcome.Name)
	// One that is absent is yet to be made, or has been removed since.
	absent := sandbox.CodeOf(err) == sandbox.CodeNotFound
	if err != nil && !absent {
		return err
	}
	replaced := !absent && result.SandboxID != "" && result.SandboxID != now.ID
	if (absent || replaced) && call.MayRepeat && !call.Detach {
		return sandbox.CodeNotFound.Errorf(
			"request %s was done, and its sandbox %q has since been removed; to do it again, use a new request id",
			outcome.RequestID, outcome.Name)
	}
	if !absent && !call.Brief {
		outcome.Sandbox = now
	}
	return nil
}

// decidesState reports whether a result's state is the operation's own doing. The operations that
// never look at the container only repeat what was last recorded.
func decidesState(op wire.Op, result wire.Result) bool {
	switch op {
	case wire.Set:
		return false
	case wire.RemoveConversation:
		return result.State == sandbox.Removed
	default:
		return result.State != ""
	}
}

// Operation returns how far a request to a sandbox has come. One that still waits behind others is not found.
func (s *Service) Operation(ctx context.Context, name, requestID string) (api.Operation, error) {
	name = s.nameOf(ctx, name)
	workflowID := wire.Request{Sandbox: name, ID: requestID}.WorkflowID()
	progress, err := s.describe(ctx, workflowID)
	if err != nil {
		return api.Operation{}, err
	}
	if progress.Op == "" || !s.maySeeOperation(ctx, name, progress) {
		return api.Operation{}, sandbox.CodeNotFound.Errorf("sandbox %q has not started a request %.200q", name, requestID)
	}
	operation := api.Operation{
		Name:       string(progress.Op),
		WorkflowID: workflowID,
		By:         progress.Requester(),
		Phase:      api.Running,
		Step:       progress.Step.Label,
		Turn:       progress.Step.Turn,
	}
	if progress.Running {
		return operation, nil
	}

	result, err := s.Temporal.Result(ctx, workflowID)
	operation.Turn = result.Turn
	operation.Seeded = result.Seeded
	operation.Install = cmp.Or(result.Install, sandbox.InstallNone)
	operation.Notices = result.Notices
	operation.Error = result.Failure
	if err != nil {
		operation.Error = sandbox.AsError(err)
	}
	operation.Phase = api.Completed
	if operation.Error != nil {
		operation.Phase = api.Failed
	}
	return operation, nil
}

// maySeeOperation gives a user its own requests, and what an admin or respawn has done to its sandbox. A workflow
// outlasts its sandbox, so one from before this sandbox was made was for another of the same name.
func (s *Service) maySeeOperation(ctx context.Context, name string, progress dispatch.Progress) bool {
	caller := tokens.CallerOf(ctx)
	if !caller.IsUser() || progress.IsBy(caller.Owner()) {
		return true
	}
	if progress.By != nil && progress.By.Restricted {
		return false
	}
	record, err := s.find(ctx, name)
	return err == nil && record.Name == name && progress.StartedAt.After(record.CreatedAt)
}

// MayHaveRequests reports whether a sandbox's entity is running, and so may hold a request that has yet to start.
func (s *Service) MayHaveRequests(ctx context.Context, name string) bool {
	entity, err := s.Temporal.Describe(ctx, wire.EntityID(name))
	return err == nil && entity.Running && s.needOwnSandbox(ctx, name) == nil
}
