package service

import (
	"context"

	"github.com/google/uuid"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Rewind takes a conversation and its sandbox's files back to an earlier turn. With force it needs no checkpoint of the
// present files.
func (s *Service) Rewind(
	ctx context.Context, call Call, ref sandbox.Ref, in api.RewindInputBody, force bool,
) (api.Outcome, error) {
	request := s.requestTo(ctx, wire.Rewind, ref)
	request.Origin.At = in.To
	request.KeepWorkspace = in.KeepFiles
	request.Force = force
	return s.operate(ctx, call, request, nil)
}

// PlanRewind says what [Service.Rewind] would do now. It wakes nothing.
func (s *Service) PlanRewind(ctx context.Context, ref sandbox.Ref, in api.RewindInputBody) (sandbox.RewindPlan, error) {
	record, err := s.find(ctx, ref.Sandbox)
	if err != nil {
		return sandbox.RewindPlan{}, err
	}
	if record.IsSwapping() {
		return sandbox.RewindPlan{}, sandbox.CodeConflict.Errorf(
			"another rewind is under way on sandbox %q; try again when it has ended", record.Name)
	}
	rewind, err := s.Store.Box(record.ID).PlanRewind(ctx, record, ref.Name(), in.To, in.KeepFiles)
	return rewind.RewindPlan, err
}

// whereTurnIs returns the conversation that has a prompt's turn now. A rewind may have given that another name, if it
// ended the turn or if the result is an old one.
func (s *Service) whereTurnIs(ctx context.Context, call Call, ref sandbox.Ref, result wire.Result) sandbox.Ref {
	if !call.MayRepeat && result.Failure == nil {
		return ref
	}
	id, _ := uuid.Parse(result.ConversationID) // A result of the first release has none, which names no sandbox.
	// If these cannot be read, neither can the turn, and that read reports it.
	conversations, _ := s.Store.Box(records.SandboxOf(id)).Conversations(ctx)
	for _, conversation := range conversations {
		if conversation.ID == result.ConversationID {
			ref.Conversation = conversation.Name
		}
	}
	return ref
}
