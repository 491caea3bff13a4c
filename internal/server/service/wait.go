package service

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

// Wait returns some conversations once none is working or, with forAny, once one is not. After the timeout it returns
// them as they are. It keeps no state, so any worker can go on with a wait that another began.
func (s *Service) Wait(
	ctx context.Context, refs []sandbox.Ref, forAny bool, timeout time.Duration,
) ([]sandbox.Waited, error) {
	if len(refs) == 0 || len(refs) > api.MaxWaitedFor {
		return nil, sandbox.CodeInvalid.Errorf("name 1 to %d conversations to wait for", api.MaxWaitedFor)
	}
	deadline := time.Now().Add(timeout)
	// Each look reads every conversation, so with many it is made less often.
	backoff := pace.Backoff{Longest: 200*time.Millisecond + time.Duration(len(refs))*20*time.Millisecond}
	for {
		conversations, err := s.lookAtAll(ctx, refs)
		if err != nil && sandbox.CodeOf(err) == "" {
			return nil, errUnavailable(ctx, "cannot tell whether a turn is under way", err)
		}
		if err != nil || api.IsWaitOver(conversations, forAny) || time.Now().After(deadline) {
			return conversations, err
		}
		if err := backoff.Sleep(ctx); err != nil {
			return nil, err
		}
	}
}

func (s *Service) lookAtAll(ctx context.Context, refs []sandbox.Ref) ([]sandbox.Waited, error) {
	conversations := make([]sandbox.Waited, len(refs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i, ref := range refs {
		group.Go(func() (err error) {
			conversations[i], err = s.lookAt(ctx, ref)
			return err
		})
	}
	return conversations, group.Wait()
}

// lookAt asks the entity before it reads the record. The other way round, a turn that ended in between would be in
// neither.
func (s *Service) lookAt(ctx context.Context, ref sandbox.Ref) (sandbox.Waited, error) {
	ref.Sandbox = s.nameOf(ctx, ref.Sandbox)
	if err := s.needOwnSandbox(ctx, ref.Sandbox); err != nil {
		return sandbox.Waited{}, err
	}
	askCtx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	agenda, err := s.Temporal.Agenda(askCtx, ref.Sandbox)
	if err != nil {
		return sandbox.Waited{}, err
	}

	t, err := s.findThread(ctx, ref)
	if sandbox.CodeOf(err) == sandbox.CodeNotFound {
		// The prompt may be queued behind the request that makes its conversation.
		unmade := withQueuedTurns(sandbox.Conversation{Name: ref.Name()}, agenda)
		if unmade.Activity == sandbox.ActivityWorking {
			return sandbox.Waited{Sandbox: ref.Sandbox, Conversation: unmade}, nil
		}
	}
	if err != nil {
		return sandbox.Waited{}, err
	}
	// For the same reason, the record is read again after the guest has been asked.
	terminals := s.terminalsOf(ctx, t.record, t.conversation)
	if len(terminals) > 0 {
		if t, err = s.findThread(ctx, ref); err != nil {
			return sandbox.Waited{}, err
		}
	}
	conversation, err := t.box.Summarized(ctx, t.conversation)
	view := withQueuedTurns(withTerminal(t.record.ConversationView(conversation), terminals), agenda)
	frozen := view.Live && t.record.State == sandbox.Paused
	return sandbox.Waited{Sandbox: t.record.Name, Frozen: frozen, Conversation: view}, err
}
