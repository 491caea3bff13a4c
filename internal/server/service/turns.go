package service

import (
	"context"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// requestTo starts a request about a conversation.
func (s *Service) requestTo(ctx context.Context, op wire.Op, ref sandbox.Ref) wire.Request {
	return wire.Request{Op: op, Sandbox: s.nameOf(ctx, ref.Sandbox), Conversation: ref.Name()}
}

// withPrompt masks and stores a prompt, so that the request holds only its checksum and its first words.
func (s *Service) withPrompt(ctx context.Context, text string) preparation {
	return func(request *wire.Request) error {
		to := destination{conversation: request.Conversation}
		uploaded, err := s.storeText(ctx, request.Sandbox, to, api.UploadPrompt, text)
		request.Prompt = wire.Prompt{Upload: uploaded.Checksum, Preview: uploaded.Preview}
		return err
	}
}

// Prompt runs one turn, and resumes the sandbox first if it is not running. Once a turn is on record
// there is no error: the answer has the turn, and why it failed if it did.
func (s *Service) Prompt(ctx context.Context, call Call, ref sandbox.Ref, text string) (api.PromptAnswer, error) {
	request := s.requestTo(ctx, wire.Turn, ref)
	ticket, result, err := s.run(ctx, call, request, s.withPrompt(ctx, text))
	reply := api.Reply{Ticket: ticket, Seeded: result.Seeded, Notices: result.Notices}
	if err != nil || call.Detach {
		return api.PromptAnswer{Reply: reply}, err
	}

	reply.Turn = sandbox.Turn{Turn: result.Turn, Memory: result.Memory}
	if !call.Brief {
		var turn sandbox.Turn
		if turn, err = s.readReply(ctx, request.Ref(), result.Turn); err == nil {
			reply.Turn = turn
		}
	}
	if result.Failure != nil {
		return api.PromptAnswer{Reply: reply, Failure: sandbox.Public(result.Failure)}, nil
	}
	return api.PromptAnswer{Reply: reply}, err
}

// Steer puts a message into the live turn, where the agent can take one, and otherwise makes it the very next turn.
func (s *Service) Steer(ctx context.Context, call Call, ref sandbox.Ref, in api.SteerInputBody) (api.Steered, error) {
	request := s.requestTo(ctx, wire.Steer, ref)
	request.OnlyIntoTurn = in.OnlyIntoTurn
	ticket, result, err := s.run(ctx, call, request, s.withPrompt(ctx, in.Text))
	steered := api.Steered{Ticket: ticket, Turn: result.Turn, NextRequestID: result.Next}
	switch {
	case result.Turn != 0:
		steered.Delivery = api.IntoTurn
	case result.Next != "":
		steered.Delivery = api.NextTurn
	}
	return steered, err
}

// Cancel ends the prompt with a request id, wherever it is, or for "" the live turn.
func (s *Service) Cancel(ctx context.Context, call Call, ref sandbox.Ref, prompt string) (api.Cancelled, error) {
	request := s.requestTo(ctx, wire.Cancel, ref)
	request.Target = prompt
	ticket, result, err := s.run(ctx, call, request, nil)
	return api.Cancelled{Ticket: ticket, Turn: result.Turn, Notices: result.Notices}, err
}
