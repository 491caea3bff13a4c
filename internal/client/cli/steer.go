package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) steer() *cobra.Command {
	command := &cobra.Command{
		Use:   "steer CONV TEXT",
		Short: "Speak into a live turn",
		Long: "Put a message into the live turn. If the agent cannot take one, or no turn is live, it becomes\n" +
			"the very next turn.",
		Example:           "  respawn steer web \"Leave the tests alone\"",
		Args:              cobra.MinimumNArgs(2),
		ValidArgsFunction: completeArgs(conversationNames),
	}
	op := a.newOperation(command)
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, words []string) error {
		text, err := readMessage(words)
		if err != nil {
			return err
		}
		steered, err := client.Steer(ctx, ref, text, op.options()...)
		return report(ctx, op, steered, nil, err, func() string {
			if steered.Delivery == starter.IntoTurn {
				return fmt.Sprintf("the agent took the message into turn %d", steered.Turn)
			}
			return fmt.Sprintf("the message is the next turn; see: respawn log %s --follow", ref)
		})
	})
	return command
}
