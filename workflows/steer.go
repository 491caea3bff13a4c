package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Steer puts a message into a live turn. If the agent does not take it, the entity makes it the next turn.
func Steer(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return run(ctx, in, func(o *operation) (err error) {
		if err := inOrder(o.load, o.needConversation, o.refuseArchived, o.refuseErrored); err != nil {
			return err
		}
		if o.loaded.Conversation.Sent != nil && !o.loaded.HostLost {
			o.outcome.Turn, err = get(o.onHost("Steering"), steps.SteerTurn, steps.SteerInput{Thread: o.thread(), Request: in.Request})
		}
		if err := unlessLost(err); err != nil {
			return err
		}
		if o.outcome.Turn == 0 && !in.OnlyIntoTurn {
			o.outcome.Next = in.ID + "+turn"
		}
		return do(o.inline("Saving the receipt"), steps.Save, o.withReceipt(steps.Writes{}))
	})
}

// Cancel ends a conversation's live turn, or one prompt wherever it is, and returns once that is recorded.
func Cancel(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return run(ctx, in, func(o *operation) error {
		if err := o.load(); err != nil {
			return err
		}
		answer, err := o.ask(wire.Ask{For: wire.EndTurns})
		if err != nil {
			return err
		}
		if failure := answer.Result.Failure; failure != nil && failure.Code == sandbox.CodeCancelled {
			o.outcome.Turn = answer.Result.Turn
		}
		if answer.Ended == 0 {
			o.notice("no turn was under way")
			err = o.needConversation()
		}
		if err != nil || !o.exists() {
			return err
		}
		return do(o.inline("Saving the receipt"), steps.Save, o.withReceipt(steps.Writes{}))
	})
}
