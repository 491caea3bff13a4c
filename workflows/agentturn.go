package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
)

// AgentTurn follows a turn that the agent began by itself, as when a background job woke it, and
// records it as any other. It wakes no sandbox.
func AgentTurn(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return run(ctx, in, func(o *operation) error {
		t := &turn{operation: o}
		return inOrder(o.load, o.needConversation, t.settleEarlier, t.recordOwn)
	})
}

// recordOwn does nothing if the agent has no such turn.
func (t *turn) recordOwn() error {
	if !t.reachable() {
		return nil
	}
	sent, err := get(t.onHost("Looking for the agent's own turn"), steps.FindOwnTurn, t.thread())
	if err != nil || sent == nil {
		return unlessLost(err)
	}
	if t.in.Op == wire.AgentTurn { // a prompt's id would mark the prompt as sent
		sent.Request, sent.Digest = t.in.ID, t.in.Digest()
	}
	c := *t.loaded.Conversation
	c.Sent, t.agent = sent, nil
	if err := t.saveConversation(c); err != nil {
		return err
	}
	return t.complete()
}
