package activities

import (
	"context"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

// OpenTerminal gives a conversation's session to the agent's own terminal interface. It then checkpoints what has
// changed since the last turn, so that the changes of the first turn there can be told apart.
func (a *Activities) OpenTerminal(ctx context.Context, in steps.AttachInput) (steps.AttachedAgent, error) {
	agent, err := a.engine.OpenTerminal(ctx, in.Record, in.Conversation)
	if err != nil {
		return steps.AttachedAgent{}, err
	}
	order := steps.CheckpointOrder{At: in.At, Cause: sandbox.CauseBeforeTurn, IfChanged: true}
	// A failure does not hold up the user. The checkpoint at the end of the first turn reports it, if it lasts.
	_, _ = a.engine.Checkpoint(ctx, in.Record, order)
	return agent, nil
}
