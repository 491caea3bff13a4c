package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) cancel() *cobra.Command {
	command := &cobra.Command{
		Use:               "cancel CONV",
		Short:             "End a live turn and the tools that it started",
		Example:           "  respawn cancel web",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeArgs(conversationNames),
	}
	op := a.newOperation(command)
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, _ []string) error {
		cancelled, err := client.Cancel(ctx, ref, "", op.options()...)
		return report(ctx, op, cancelled, cancelled.Notices, err, func() string {
			if cancelled.Turn == 0 {
				return ref.String() + " has no live turn"
			}
			return fmt.Sprintf("turn %d of %s is cancelled", cancelled.Turn, ref)
		})
	})
	return command
}
