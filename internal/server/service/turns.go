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

// Prompt runs one turn, and resumes the sandbox first if it is not running. A turn that failed and is on
// record is no error: the answer has the turn, and why it failed.
func (s *Service) Prompt(
	ctx context.Context, call Call, ref sandbox.Ref, text string, files ...sandbox.File,
) (api.PromptAnswer, error) {
	request := s.requestTo(ctx, wire.Turn, ref)
	prepare := s.withPrompt(ctx, text)
	if len(files) > 0 {
		prepare = s.withPromptAndFiles(ctx, text, files)
	}
	ticket, result, err := s.run(ctx, call, request, prepare)
	reply := api.Reply{Ticket: ticket, Seeded: result.Seeded, Notices: result.Notices}
	if err != nil || call.Detach {
		return api.PromptAnswer{Reply: reply}, err
	}

	answer := api.PromptAnswer{Reply: reply}
	answer.Turn = sandbox.Turn{Turn: result.Turn, Memory: result.Memory}
	if result.Failure != nil {
		answer.Failure = sandbox.Public(result.Failure)
	}
	if call.Brief {
		return answer, nil
	}
	recorded, err := s.readReply(ctx, s.whereTurnIs(ctx, call, request.Ref(), result), result.Turn)
	if err == nil {
		answer.Turn = recorded
	} else if answer.Failure == nil {
		// This is not said of a turn that failed, since why it did matters more.
		return answer, err
	}
	return answer, nil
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
