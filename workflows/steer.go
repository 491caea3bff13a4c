package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
)

// Steer puts a message into a live turn. If the agent does not take it, the entity makes it the next turn.
func Steer(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runOperation(ctx, in, func(o *operation) error {
		return inOrder(o.load, o.needConversation, o.refuseArchived, o.refuseErrored, o.steer, o.saveReceipt)
	})
}

func (o *operation) steer() error {
	if o.loaded.Conversation.Sent != nil && !o.loaded.HostLost {
		in := steps.SteerInput{Thread: o.thread(), Request: o.in.Request}
		steeredTurn, err := get(o.onHost("Steering"), steps.SteerTurn, in)
		if ignoreLostHost(err) != nil {
			return err
		}
		o.outcome.Turn = steeredTurn
	}
	if o.outcome.Turn == 0 && !o.in.OnlyIntoTurn {
		o.outcome.Next = o.in.ID + "+turn"
	}
	return nil
}
