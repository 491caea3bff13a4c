package editor

import (
	"context"
	"sync"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/internal/client/slash"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// session is one of the editor's threads.
type session struct {
	id     string
	folder folder

	mu     sync.Mutex
	thread slash.Thread
	// cancelTurn cancels the turn that is running. It is nil before the first prompt.
	cancelTurn context.CancelFunc
}

func (s *session) currentThread() slash.Thread {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.thread
}

// replay sends the editor every event of the conversation so far.
func (s *session) replay(ctx context.Context, conn *acp.Conn) error {
	thread := s.currentThread()
	updates := s.newUpdater(conn)
	turns, err := thread.Client.Log(ctx, thread.Ref)
	if err != nil {
		return err
	}
	for _, turn := range turns {
		for _, event := range turn.Events {
			updates.sendEvent(ctx, event)
		}
	}
	return nil
}

func (s *session) cancel() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cancelTurn != nil {
		s.cancelTurn()
	}
}

func (s *session) prompt(
	ctx context.Context, conn *acp.Conn, text string, files []sandbox.File,
) (acp.PromptResult, error) {
	// Only session/cancel cancels the turn. An editor that closes leaves it running.
	turnCtx, cancelTurn := context.WithCancel(context.WithoutCancel(ctx))
	s.mu.Lock()
	thread := s.thread
	s.cancelTurn = cancelTurn
	s.mu.Unlock()

	updates := s.newUpdater(conn)
	observer := starter.Observer{
		Step: updates.stepObserver(ctx),
		Event: func(event sandbox.Event) {
			if event.Kind != sandbox.EventPrompt { // The editor shows the prompt already.
				updates.sendEvent(ctx, event)
			}
		},
	}
	reply, err := thread.Client.Prompt(ctx, thread.Ref, text,
		starter.Files(files...), starter.CancelOn(turnCtx.Done()), starter.Observe(observer))
	for _, notice := range reply.Notices {
		updates.send(ctx, acp.TextUpdate(acp.AgentMessage, "\n\n> respawn: "+notice))
	}
	if sandbox.CodeOf(err) == sandbox.CodeCancelled {
		return acp.PromptResult{StopReason: string(sandbox.Cancelled)}, nil
	}
	result := acp.PromptResult{StopReason: string(reply.StopReason)}
	switch reply.StopReason {
	case sandbox.Refusal, sandbox.MaxTokens, sandbox.MaxTurnRequests:
		// An editor has its own way to show these, so they are not errors here.
		return result, nil
	default:
		return result, err
	}
}

// runCommand runs a slash command. If that moves the session to another conversation, it returns that one's id.
func (s *session) runCommand(
	ctx context.Context, conn *acp.Conn, command slash.Command, args []string,
) (movedTo string, err error) {
	thread := s.currentThread()
	refBefore := thread.Ref
	updates := s.newUpdater(conn)
	message, err := command.Run(ctx, &thread, args, starter.Observer{Step: updates.stepObserver(ctx)})
	if err != nil {
		return "", err
	}
	updates.send(ctx, acp.TextUpdate(acp.AgentMessage, message))
	if thread.Ref == refBefore {
		return "", nil
	}

	s.mu.Lock()
	s.thread = thread
	s.mu.Unlock()
	box, err := thread.Client.Status(ctx, thread.Ref.Sandbox)
	if err != nil {
		return "", err
	}
	conversation, _ := box.Conversation(thread.Ref.Name())
	return conversation.ID, nil
}
