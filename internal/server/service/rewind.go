package service

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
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
	return s.operate(ctx, call, request, func(request *wire.Request) error {
		if in.To != nil || (call.MayRepeat && s.wasAdmitted(ctx, *request)) {
			return nil
		}
		return s.refuseIfPromptIsUnsent(ctx, request.Ref())
	})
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
	if in.To == nil {
		resolved := sandbox.Ref{Sandbox: record.Name, Conversation: ref.Conversation}
		if err := s.refuseIfPromptIsUnsent(ctx, resolved); err != nil {
			return sandbox.RewindPlan{}, err
		}
	}
	rewind, err := s.Store.Box(record.ID).PlanRewind(ctx, record, ref.Name(), in.To, in.KeepFiles)
	return rewind.RewindPlan, err
}

// wasAdmitted reports whether an earlier call has submitted the request.
func (s *Service) wasAdmitted(ctx context.Context, request wire.Request) bool {
	// The queue is read first, so that a request that leaves it in between is seen to have started.
	if s.mayBeQueued(ctx, request) {
		return true
	}
	progress, err := s.Temporal.Describe(ctx, request.WorkflowID())
	return err == nil && progress.Op != ""
}

// refuseIfPromptIsUnsent is for a rewind that names no turn. The user means that prompt, which is no turn yet, so
// the rewind would drop the turn before and the prompt would then run.
func (s *Service) refuseIfPromptIsUnsent(ctx context.Context, ref sandbox.Ref) error {
	agenda := s.agendaOf(ctx, ref.Sandbox)
	if agenda == nil {
		return nil
	}
	for _, prompt := range agenda.Prompts {
		if prompt.Conversation != ref.Name() {
			continue
		}
		sent, err := s.wasSent(ctx, ref, prompt.RequestID)
		if err != nil {
			return err
		}
		if sent {
			continue
		}
		withdraw := "respawn cancel " + ref.String()
		// A cancel ends only what has begun.
		if slices.ContainsFunc(agenda.Queue, func(q sandbox.Queued) bool { return q.RequestID == prompt.RequestID }) {
			withdraw = fmt.Sprintf("respawn abort %s %s", ref.Sandbox, prompt.RequestID)
		}
		return sandbox.CodeConflict.Errorf("a prompt to %s is not sent yet, so it is no turn that a rewind could take "+
			"back; withdraw it with `%s`, or name the last turn to keep with --to", ref, withdraw)
	}
	return nil
}

// wasSent reports whether a prompt's turn is live or recorded. The entity hears of a turn's end after its client does.
func (s *Service) wasSent(ctx context.Context, ref sandbox.Ref, requestID string) (bool, error) {
	t, err := s.findThread(ctx, ref)
	if err != nil {
		return false, err
	}
	if live := t.conversation.Sent; live != nil && live.Request == requestID {
		return true, nil
	}
	receipt, err := store.FindReceipt[wire.Result](ctx, t.box, requestID)
	return receipt != nil, err
}

// nameDroppedTurns gives the checkpoints of turns that a rewind dropped the name of the conversation that keeps those
// turns. Where a record cannot be read, the name stays the one that the turn ran under.
func nameDroppedTurns(ctx context.Context, box store.Box, checkpoints []sandbox.Checkpoint) {
	conversations, _ := box.Conversations(ctx)
	for _, kept := range conversations {
		if kept.FormerName == "" {
			continue
		}
		dropped, _ := box.Turns(ctx, kept, kept.ForkedAt+1, kept.Turns)
		for i, c := range checkpoints {
			endsHere := func(turn records.Turn) bool { return turn.Checkpoint == c.ID }
			if c.Conversation == kept.FormerName && slices.ContainsFunc(dropped, endsHere) {
				checkpoints[i].Conversation = kept.Name
			}
		}
	}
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
