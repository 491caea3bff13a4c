package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
)

// AgentTurn follows a turn that the agent began by itself, as when a background job woke it, or one that was
// typed in its terminal, and records it as any other. It wakes no sandbox.
func AgentTurn(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runOperation(ctx, in, func(o *operation) error {
		t := &turn{operation: o}
		return inOrder(o.load, o.needConversation, t.recordUnfinishedTurn, t.recordAgentTurn)
	})
}

// recordAgentTurn records the turn that the agent has begun by itself, if there is one.
func (t *turn) recordAgentTurn() error {
	if !t.hostHasSandbox() {
		return nil
	}
	sent, err := get(t.onHost("Looking for the agent's own turn"), steps.FindOwnTurn, t.thread())
	if err != nil {
		return ignoreLostHost(err)
	}
	if sent == nil {
		return nil
	}
	// A prompt that comes upon such a turn must not put its own id on it, or the prompt would count as sent.
	if t.in.Op == wire.AgentTurn {
		sent.Request = t.in.ID
		sent.Digest = t.in.Digest()
	}
	t.agent = nil
	if err := t.saveSentMark(sent); err != nil {
		return err
	}
	return t.followAndRecord()
}
