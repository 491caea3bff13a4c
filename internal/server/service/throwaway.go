package service

import (
	"context"
	"io"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/tokens"
	"github.com/respawn/respawn/internal/server/wire"
)

// Run gives an agent one prompt in a sandbox that is made for it under a name, and keeps only the patch. A turn or a
// check that fails is no error: the answer says so.
func (s *Service) Run(ctx context.Context, call Call, name string, in api.RunInputBody) (api.Ran, error) {
	change, err := s.changeOf(ctx, name, in.Settings)
	if err != nil {
		return api.Ran{}, err
	}
	change.Spec = behindGateway(ctx, change.Spec)
	request := wire.Request{Op: wire.Run, Sandbox: name, Change: &change, NoCache: in.NoCache}
	setChecking(&request, in.Checking)
	ticket, result, err := s.run(ctx, call, request, s.withPromptAndCheck(ctx, destination{spec: &change.Spec}, in.Text))

	answer := api.Ran{Ticket: ticket, Notices: result.Notices, Failure: result.Failure}
	answer.Sandbox = name
	if len(result.Attempts) == 0 {
		return answer, err
	}
	answer.Attempt = result.Attempts[0]
	reply, err := store.ReadAll(s.openRun(ctx, name, ticket.RequestID, store.RunReply))
	answer.Reply = string(reply)
	return answer, err
}

// OpenRunPatch reads the patch of the run with a sandbox's name and a request id.
func (s *Service) OpenRunPatch(ctx context.Context, name, requestID string) (io.ReadCloser, error) {
	return s.openRun(ctx, name, requestID, store.RunPatch)
}

// OpenRunChanges reads the same as an [api.Comparison] with the upload or clone.
func (s *Service) OpenRunChanges(ctx context.Context, name, requestID string) (io.ReadCloser, error) {
	return s.openRun(ctx, name, requestID, store.RunChanges)
}

// openRun finds only a run that is the caller's to see.
func (s *Service) openRun(ctx context.Context, name, requestID string, part store.RunPart) (io.ReadCloser, error) {
	run := s.Store.Run(name, requestID)
	receipt, err := store.FindRunReceipt[wire.Result](ctx, run)
	if err != nil {
		return nil, err
	}
	if receipt == nil || !tokens.CallerOf(ctx).Owner().MayUse(receipt.Owner) {
		return nil, store.ErrNoRun
	}
	return run.Open(ctx, part)
}
