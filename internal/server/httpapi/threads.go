package httpapi

import (
	"context"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// Threaded is an operation on a conversation.
type Threaded struct {
	ConversationPath
	Call
}

func (s *Server) ref(ctx context.Context, path ConversationPath) sandbox.Ref {
	return sandbox.Ref{Sandbox: s.name(ctx, path.SandboxPath), Conversation: path.Conversation}
}

type textInput struct {
	Threaded
	Body struct {
		Text string `json:"text"`
	}
}

// reply is a turn that is recorded, and why it did not end well, if it did not.
type reply struct {
	starter.Reply
	Failure *sandbox.Error `json:"error,omitempty"`
}

// Child is what a new conversation may have of its own.
type Child struct {
	Agent sandbox.Agent `json:"agent,omitzero"`
	Model string        `json:"model,omitempty"`
	Title string        `json:"title,omitempty" maxLength:"200"`
}

type newInput struct {
	Lifecycle
	Body struct {
		Name   string `json:"name"`
		Parent string `json:"parent,omitempty" doc:"A conversation of the same sandbox; by default main"`
		Child
	}
}

type forkInput struct {
	Threaded
	Body struct {
		To         string          `json:"to" doc:"BOX/NAME. A sandbox that does not exist is made."`
		At         *int            `json:"at,omitempty" doc:"The last turn kept; by default the newest"`
		Drop       []sandbox.Range `json:"drop,omitempty"`
		Thread     string          `json:"thread,omitempty" doc:"The text of the editable route, after editing"`
		Summary    string          `json:"summary,omitempty" doc:"All that the fork knows"`
		WithSystem bool            `json:"with_system,omitempty"`
		Child
	}
}

type summaryInput struct {
	ConversationPath
	Key  string `header:"Idempotency-Key"`
	Body *struct {
		At *int `json:"at,omitempty"`
	}
}

type cancelInput struct {
	Threaded
	Prompt string `query:"prompt" doc:"The request id of a prompt; by default the live turn's"`
}

type removeConversationInput struct {
	Threaded
	Force bool `query:"force" doc:"If it is the last, remove the sandbox too"`
}

func (s *Server) addThreads() {
	const post = "POST " + conversationRoute
	handle(s, post+"/prompt", "Run one turn", s.prompt)
	handle(s, post+"/steer", "Speak into the live turn", func(ctx context.Context, in *textInput) (starter.Steered, error) {
		return s.Starter.Steer(ctx, s.ref(ctx, in.ConversationPath), in.Body.Text, in.options()...)
	})
	handle(s, post+"/cancel", "End a turn", func(ctx context.Context, in *cancelInput) (starter.Cancelled, error) {
		return s.Starter.Cancel(ctx, s.ref(ctx, in.ConversationPath), in.Prompt, in.options()...)
	})
	handle(s, "POST "+sandboxRoute+"/mask", "Mask a sandbox's secrets in text, such as a title", s.maskText)
	handle(s, post+"/fork", "Fork a conversation", s.fork)
	handle(s, post+"/summary", "Have a throwaway fork write a summary", func(ctx context.Context, in *summaryInput) (starter.Summary, error) {
		var at *int
		if in.Body != nil {
			at = in.Body.At
		}
		return s.Starter.Summarize(ctx, s.ref(ctx, in.ConversationPath), at, starter.RequestID(in.Key))
	})
	handle(s, "POST "+sandboxRoute+"/conversations", "Add an empty conversation (new)", func(ctx context.Context, in *newInput) (outcome, error) {
		lineage := starter.Lineage{Parent: sandbox.Ref{Conversation: in.Body.Parent}, Agent: in.Body.Agent, Model: in.Body.Model}
		return withStatus(s.Starter.New(ctx, s.ref(ctx, ConversationPath{in.SandboxPath, in.Body.Name}), lineage, in.options(starter.Title(in.Body.Title))...))
	})
	handle(s, "DELETE "+conversationRoute, "Remove one conversation", func(ctx context.Context, in *removeConversationInput) (outcome, error) {
		return withStatus(s.Starter.RemoveConversation(ctx, s.ref(ctx, in.ConversationPath), in.options(optionIf(in.Force, starter.Force())...)...))
	})
}

func (s *Server) prompt(ctx context.Context, in *textInput) (reply, error) {
	turn, err := s.Starter.Prompt(ctx, s.ref(ctx, in.ConversationPath), in.Body.Text, in.options()...)
	if err != nil && turn.Turn.Turn != 0 {
		return reply{turn, sandbox.Public(err)}, nil
	}
	return reply{Reply: turn}, err
}

func (s *Server) fork(ctx context.Context, in *forkInput) (outcome, error) {
	to, err := sandbox.ParseRef(in.Body.To)
	if err != nil {
		return outcome{}, err
	}
	body := in.Body
	return withStatus(s.Starter.Fork(ctx, to, starter.Branch{
		Lineage: starter.Lineage{Parent: s.ref(ctx, in.ConversationPath), Agent: body.Agent, Model: body.Model},
		At:      body.At, Drop: body.Drop, Thread: body.Thread, Summary: body.Summary, WithSystem: body.WithSystem,
	}, in.options(starter.Title(body.Title))...))
}
