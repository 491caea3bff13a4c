package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Cancel ends a conversation's live turn, or one prompt wherever it is, and returns once that is recorded.
func Cancel(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runOperation(ctx, in, func(o *operation) error {
		if err := o.load(); err != nil {
			return err
		}
		answer, err := o.askEntity(wire.Ask{For: wire.EndTurns})
		if err != nil {
			return err
		}
		// A turn that ended by itself in the meantime is not reported as cancelled.
		if failure := answer.Result.Failure; failure != nil && failure.Code == sandbox.CodeCancelled {
			o.outcome.Turn = answer.Result.Turn
		}
		if answer.Ended == 0 {
			if err := o.needConversation(); err != nil {
				return err
			}
			o.tellUser("no turn was under way")
		}
		if !o.exists() {
			return nil
		}
		return o.saveReceipt()
	})
}
