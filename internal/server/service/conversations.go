package service

import (
	"cmp"
	"context"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// NewConversation adds an empty conversation to a sandbox.
func (s *Service) NewConversation(
	ctx context.Context, call Call, name string, in api.NewInputBody,
) (api.Outcome, error) {
	request := s.requestTo(ctx, wire.New, sandbox.Ref{Sandbox: name, Conversation: in.Name})
	// Released clients leave a parent of "" as it is here, and spell it main in a fork. The digest depends on that.
	parent := sandbox.Ref{Sandbox: cmp.Or(s.nameOf(ctx, in.ParentSandbox), request.Sandbox), Conversation: in.Parent}
	request.Origin = wire.Origin{From: parent, Agent: in.Agent.Canonical(), Model: in.Model}
	return s.operate(ctx, call, request, func(request *wire.Request) (err error) {
		request.Origin.Title, err = s.maskTitle(ctx, request.Sandbox, destinationOf(*request), in.Title)
		return err
	})
}

// destinationOf says whose secrets to mask in the text of a request that makes one conversation from another.
func destinationOf(request wire.Request) destination {
	return destination{conversation: request.Conversation, source: request.Origin.From.Sandbox}
}

// Fork makes a conversation from the turns of its parent. A sandbox that does not exist is made for it.
func (s *Service) Fork(ctx context.Context, call Call, parent sandbox.Ref, in api.ForkInputBody) (api.Outcome, error) {
	to, err := sandbox.ParseRef(in.To)
	if err != nil {
		return api.Outcome{}, err
	}
	if in.Summary != "" && (in.Thread != "" || in.Drop != nil) {
		return api.Outcome{}, sandbox.CodeInvalid.Errorf("a fork from a summary has no turns to edit or drop")
	}
	request := wire.Request{Op: wire.Fork, Sandbox: to.Sandbox, Conversation: to.Name()}
	request.Origin = wire.Origin{
		From:       sandbox.Ref{Sandbox: s.nameOf(ctx, parent.Sandbox), Conversation: parent.Name()},
		At:         in.At,
		Drop:       in.Drop,
		Agent:      in.Agent.Canonical(),
		Model:      in.Model,
		WithSystem: in.WithSystem,
	}
	return s.operate(ctx, call, request, func(request *wire.Request) error { return s.addForkText(ctx, request, in) })
}

// addForkText masks a fork's title, and masks and stores its summary or edited thread.
func (s *Service) addForkText(ctx context.Context, request *wire.Request, in api.ForkInputBody) (err error) {
	to := destinationOf(*request)
	if request.Origin.Title, err = s.maskTitle(ctx, request.Sandbox, to, in.Title); err != nil {
		return err
	}
	var uploaded api.Uploaded
	switch {
	case in.Summary != "":
		uploaded, err = s.storeText(ctx, request.Sandbox, to, api.UploadPrompt, in.Summary)
		request.Origin.Summary = uploaded.Checksum
	case in.Thread != "":
		uploaded, err = s.storeText(ctx, request.Sandbox, to, api.UploadThread, in.Thread)
		request.Origin.Thread = uploaded.Checksum
	}
	return err
}

// Summarize has a throwaway fork of the agent write a summary of the turns up to at, or of all for nil.
// It always waits.
func (s *Service) Summarize(ctx context.Context, call Call, ref sandbox.Ref, at *int) (api.Summary, error) {
	call.Detach = false
	request := s.requestTo(ctx, wire.Summarize, ref)
	request.Origin.At = at
	_, result, err := s.run(ctx, call, request, nil)
	if err != nil {
		return api.Summary{}, err
	}
	text, err := store.ReadAll(s.Store.OpenUpload(ctx, request.Sandbox, result.Summary))
	return api.Summary{Text: string(text), At: result.Turn}, err
}

// RemoveConversation removes one conversation. A sandbox's last needs force, and takes the sandbox with it.
func (s *Service) RemoveConversation(ctx context.Context, call Call, ref sandbox.Ref, force bool) (api.Outcome, error) {
	request := s.requestTo(ctx, wire.RemoveConversation, ref)
	request.Force = force
	return s.operate(ctx, call, request, nil)
}
