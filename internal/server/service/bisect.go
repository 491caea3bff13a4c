package service

import (
	"cmp"
	"context"
	"fmt"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Bisect finds the first turn after which a command fails. That it can name none is no error: the answer says why.
func (s *Service) Bisect(
	ctx context.Context, call Call, ref sandbox.Ref, in api.BisectInputBody,
) (api.Bisected, error) {
	request := s.requestTo(ctx, wire.Bisect, ref)
	request.Check = &wire.Command{Args: in.Command, Timeout: cmp.Or(in.Timeout, api.DefaultCheckTimeout)}
	request.Trial = wire.Trial{Good: in.Good, Bad: in.Bad}
	ticket, result, err := s.run(ctx, call, request, func(request *wire.Request) error {
		return s.refuseSecretInCheck(ctx, *request, destination{})
	})

	answer := api.Bisected{Ticket: ticket, Notices: result.Notices, Failure: result.Failure}
	if result.Bisection != nil {
		answer.Bisection = *result.Bisection
	}
	if answer.FirstBadTurn != nil {
		// The search may have been long, so its result is given even if no more can be said of the turn.
		if err := s.describeBadTurn(ctx, result.ConversationID, &answer.Bisection); err != nil {
			answer.Notices = append(answer.Notices, fmt.Sprintf("turn %d cannot be shown: %v", *answer.FirstBadTurn, err))
		}
	}
	answer.Probes = orEmpty(answer.Probes)
	answer.Files = orEmpty(answer.Files)
	return answer, err
}

// describeBadTurn adds what Temporal does not hold. A rewind may have given the conversation another name by now.
func (s *Service) describeBadTurn(ctx context.Context, conversationID string, found *sandbox.Bisection) error {
	record, err := s.find(ctx, records.SandboxOfID(conversationID))
	if err != nil {
		return err
	}
	conversation, err := s.Store.Box(record.ID).ConversationByID(ctx, conversationID)
	if err != nil {
		return err
	}
	ref := sandbox.Ref{Sandbox: record.Name, Conversation: conversation.Name}
	bad := *found.FirstBadTurn
	if record.State != sandbox.Archived {
		found.Rewind = fmt.Sprintf("respawn rewind %s --to %d", ref.Short(), bad-1)
	}

	err = s.Turn(ctx, ref, bad, func(_ sandbox.Turn, events Transcript) (err error) {
		found.Prompt, err = events.Prompt()
		return err
	})
	if err != nil {
		return err
	}
	stat, err := s.DiffStat(ctx, ref, DiffOptions{Turns: sandbox.Range{First: bad, Last: bad}})
	found.Files = stat.Files
	return err
}
