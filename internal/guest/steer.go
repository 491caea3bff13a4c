package guest

import (
	"context"
	"time"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// steerTimeout is how long an agent gets to say whether it takes a message.
const steerTimeout = 30 * time.Second

func (s *server) steer(ctx context.Context, in guestapi.SteerInput) (int, error) {
	t := s.conversation(in.Conversation).turn.Load()
	if t == nil || t.agent == nil || !t.agent.canSteer {
		return 0, nil
	}
	if !t.steer(ctx, in.ID, in.Text) {
		return 0, nil
	}
	return t.number, nil
}

// steer reports whether the agent has taken the message into this turn, now or at an earlier call.
func (t *turn) steer(ctx context.Context, id, text string) bool {
	t.steerMu.Lock()
	defer t.steerMu.Unlock()
	if t.steeredIDs[id] {
		return true
	}
	if t.steeringClosed {
		return false
	}
	// The answer is needed even if the caller leaves, so that its retry is not delivered twice.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), steerTimeout)
	defer cancel()
	params := acp.PromptParams{SessionID: t.agent.acpSessionID, Prompt: []acp.Block{acp.Text(text)}}
	params.Meta.Steering.IdleBehavior = acp.PromptRequired
	// An error counts as a refusal, after which the worker sends the message as the next turn.
	result, _ := acp.Call[acp.SteerResult](ctx, t.agent.conn, acp.MethodSteer, params)
	if result.Outcome != acp.Injected {
		return false
	}
	t.steeredIDs[id] = true
	t.journal.addEvent(sandbox.Event{Kind: sandbox.EventSteer, Text: text})
	return true
}

// closeSteering waits for a message that is being delivered, and refuses all later ones.
func (t *turn) closeSteering() {
	t.steerMu.Lock()
	defer t.steerMu.Unlock()
	t.steeringClosed = true
}
