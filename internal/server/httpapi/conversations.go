package httpapi

import (
	"context"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/service"
)

func (s *Server) addConversations() {
	const post = "POST " + conversationRoute
	addOperation(s, post+"/prompt", "Run one turn", s.prompt)
	addOperation(s, post+"/steer", "Speak into the live turn", s.steer)
	addOperation(s, post+"/cancel", "End a turn", s.cancel)
	addOperation(s, post+"/fork", "Fork a conversation", s.fork)
	addOperation(s, post+"/summary", "Have a throwaway fork write a summary, which is always waited for", s.summarize)
	addOperation(s, "POST "+sandboxRoute+"/conversations", "Add an empty conversation (new)", s.newConversation)
	addOperation(s, "DELETE "+conversationRoute, "Remove one conversation", s.removeConversation)
}

// ConversationCall is an operation on a conversation.
type ConversationCall struct {
	ConversationPath
	CallParams
}

type promptInput struct {
	ConversationCall
	Body api.TextInputBody
}

func (s *Server) prompt(ctx context.Context, call service.Call, in *promptInput) (api.PromptAnswer, error) {
	return s.Service.Prompt(ctx, call, in.ref(), in.Body.Text, in.Body.Files...)
}

type steerInput struct {
	ConversationCall
	Body api.SteerInputBody
}

func (s *Server) steer(ctx context.Context, call service.Call, in *steerInput) (api.Steered, error) {
	return s.Service.Steer(ctx, call, in.ref(), in.Body)
}

type cancelInput struct {
	ConversationCall
	Prompt string `query:"prompt" doc:"The request id of a prompt; by default the live turn's"`
}

func (s *Server) cancel(ctx context.Context, call service.Call, in *cancelInput) (api.Cancelled, error) {
	return s.Service.Cancel(ctx, call, in.ref(), in.Prompt)
}

type forkInput struct {
	ConversationCall
	Body api.ForkInputBody
}

func (s *Server) fork(ctx context.Context, call service.Call, in *forkInput) (outcome, error) {
	return withStatus(s.Service.Fork(ctx, call, in.ref(), in.Body))
}

type summaryInput struct {
	ConversationCall
	Body *api.SummaryInputBody
}

// params ignores detach, so that a summary, which is always waited for, is never answered with 202.
func (in summaryInput) params() CallParams {
	params := in.CallParams
	params.Detach = false
	return params
}

func (s *Server) summarize(ctx context.Context, call service.Call, in *summaryInput) (api.Summary, error) {
	var at *int
	if in.Body != nil {
		at = in.Body.At
	}
	return s.Service.Summarize(ctx, call, in.ref(), at)
}

type newInput struct {
	SandboxCall
	Body api.NewInputBody
}

func (s *Server) newConversation(ctx context.Context, call service.Call, in *newInput) (outcome, error) {
	return withStatus(s.Service.NewConversation(ctx, call, in.Sandbox, in.Body))
}

type removeInput struct {
	ConversationCall
	Force bool `query:"force" doc:"If it is the last, remove the sandbox too"`
}

func (s *Server) removeConversation(ctx context.Context, call service.Call, in *removeInput) (outcome, error) {
	return withStatus(s.Service.RemoveConversation(ctx, call, in.ref(), in.Force))
}
