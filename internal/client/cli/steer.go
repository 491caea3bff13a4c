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
		Use: "steer CONV TEXT", Short: "Speak into a live turn",
		Long:    "Put a message into the live turn. If the agent cannot take one, or no turn is live, it becomes\nthe very next turn.",
		Example: "  respawn steer web \"Leave the tests alone\"",
		Args:    cobra.MinimumNArgs(2), ValidArgsFunction: completeFirst(conversationNames),
	}
	o := a.operation(command)
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, words []string) error {
		text, err := textOf(words)
		if err != nil {
			return err
		}
		steered, err := client.Steer(ctx, ref, text, o.options()...)
		return finish(ctx, o, steered, nil, err, func() string {
			if steered.Delivery == starter.IntoTurn {
				return fmt.Sprintf("the agent took the message into turn %d", steered.Turn)
			}
			return fmt.Sprintf("the message is the next turn; see: respawn log %s --follow", ref)
		})
	})
	return command
}

func (a *app) cancel() *cobra.Command {
	command := &cobra.Command{
		Use: "cancel CONV", Short: "End a live turn and the tools that it started", Example: "  respawn cancel web",
		Args: cobra.ExactArgs(1), ValidArgsFunction: completeFirst(conversationNames),
	}
	o := a.operation(command)
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, _ []string) error {
		cancelled, err := client.Cancel(ctx, ref, "", o.options()...)
		return finish(ctx, o, cancelled, cancelled.Notices, err, func() string {
			if cancelled.Turn == 0 {
				return ref.String() + " has no live turn"
			}
			return fmt.Sprintf("turn %d of %s is cancelled", cancelled.Turn, ref)
		})
	})
	return command
}
