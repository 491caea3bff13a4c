package service

import (
	"cmp"
	"context"
	"strings"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Try gives a prompt to several forks of a conversation. That none passes is no error: the answer says so.
func (s *Service) Try(ctx context.Context, call Call, ref sandbox.Ref, in api.TryInputBody) (api.Tried, error) {
	request := s.requestTo(ctx, wire.Try, ref)
	request.Trial = wire.Trial{
		Attempts: cmp.Or(in.Attempts, defaultAttempts(in)),
		Models:   in.Models,
		KeepBest: in.KeepBest,
	}
	for _, agent := range in.Agents {
		request.Trial.Agents = append(request.Trial.Agents, agent.Canonical())
	}
	setChecking(&request, in.Checking)
	ticket, result, err := s.run(ctx, call, request, s.withPromptAndCheck(ctx, destination{anyAgent: true}, in.Text))
	if call.MayRepeat && result.Adopted == "" {
		result.Notices = append(result.Notices, s.noticeOfGoneAttempts(ctx, ticket, result.Attempts)...)
	}
	return api.Tried{
		Ticket:   ticket,
		Attempts: orEmpty(result.Attempts),
		Kept:     result.Adopted,
		Notices:  result.Notices,
		Failure:  result.Failure,
	}, err
}

// noticeOfGoneAttempts is for a try that is repeated, whose attempts' names may be another's by now.
func (s *Service) noticeOfGoneAttempts(ctx context.Context, ticket api.Ticket, attempts []sandbox.Attempt) []string {
	var gone []string
	for _, attempt := range attempts {
		record, err := s.find(ctx, attempt.Sandbox)
		isAnothers := err == nil && record.MadeBy.RequestID != ticket.RequestID
		if attempt.Turns > 0 && (isAnothers || sandbox.CodeOf(err) == sandbox.CodeNotFound) {
			gone = append(gone, attempt.Sandbox)
		}
	}
	if gone == nil {
		return nil
	}
	return []string{"these attempts have since been adopted or removed: " + strings.Join(gone, ", ")}
}

func defaultAttempts(in api.TryInputBody) int {
	if listed := max(len(in.Agents), len(in.Models)); listed > 1 {
		return listed
	}
	return api.DefaultAttempts
}

// orEmpty gives JSON an empty list, and not null.
func orEmpty[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

func setChecking(request *wire.Request, checking api.Checking) {
	request.Trial.Retries = checking.Retries
	if checking.Check != "" {
		request.Check = wire.ShellCommand(checking.Check, cmp.Or(checking.CheckTimeout, api.DefaultCheckTimeout))
	}
}

// withPromptAndCheck is [Service.withPrompt] for a request that may have a check.
func (s *Service) withPromptAndCheck(ctx context.Context, to destination, text string) preparation {
	return func(request *wire.Request) error {
		if err := s.refuseSecretInCheck(ctx, *request, to); err != nil {
			return err
		}
		uploaded, err := s.storeText(ctx, request.Sandbox, to, api.UploadPrompt, text)
		request.Prompt = wire.Prompt{Upload: uploaded.Checksum, Preview: uploaded.Preview}
		return err
	}
}

// refuseSecretInCheck keeps a secret's value out of Temporal's history. A command that was masked would not work.
func (s *Service) refuseSecretInCheck(ctx context.Context, request wire.Request, to destination) error {
	if request.Check == nil {
		return nil
	}
	masks, err := s.masksFor(ctx, request.Sandbox, to)
	if err != nil {
		return err
	}
	for _, arg := range request.Check.Args {
		if masks.String(arg) != arg {
			return sandbox.CodeInvalid.Errorf(
				"the command has the value of a secret; name the variable in single quotes, so that the sandbox expands it")
		}
	}
	return nil
}

// Adopt gives a conversation the files and the memory of one of its attempts, and removes the attempts. With force
// it does so even if the conversation has changed since they began.
func (s *Service) Adopt(
	ctx context.Context, call Call, ref sandbox.Ref, in api.AdoptInputBody, force bool,
) (api.Outcome, error) {
	winner, err := sandbox.ParseRef(in.Winner)
	if err != nil {
		return api.Outcome{}, err
	}
	winner.Sandbox = s.nameOf(ctx, winner.Sandbox)
	request := s.requestTo(ctx, wire.Adopt, ref)
	request.Origin.From = winner
	request.Force = force
	return s.operate(ctx, call, request, func(*wire.Request) error { return s.refuseWhileTrying(ctx, winner.Sandbox) })
}

// refuseWhileTrying keeps an adoption from removing the attempts of a try that would go on to make more.
func (s *Service) refuseWhileTrying(ctx context.Context, winner string) error {
	record, err := s.findIfAny(ctx, winner)
	if record == nil || record.MadeBy.Kind != sandbox.TrialTry {
		return err // The operation says what is wrong with such a winner, unless it is a repeat of one that is done.
	}
	try := record.MadeBy
	progress, err := s.describe(ctx, wire.Request{Sandbox: try.Sandbox, ID: try.RequestID}.WorkflowID())
	if progress.Running {
		return sandbox.CodeConflict.Errorf("the try that has made %s is still running, as request %s; wait for it, "+
			"or end the turns of the other attempts with respawn cancel", winner, try.RequestID)
	}
	return err
}
