package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/starter"
)

func (a *app) drain() *cobra.Command {
	command := &cobra.Command{
		Use:   "drain HOST",
		Short: "Move every sandbox off a host",
		Long: "Close a host to new sandboxes and recycle its own. Those that were running are resumed on other\n" +
			"hosts; their live turns are interrupted. A host whose worker is down is given up at once.",
		Example:           "  respawn drain build-2\n  respawn drain build-2 --undo",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	op := a.newOperation(command)
	op.addForceFlag(command)
	undo := command.Flags().Bool("undo", false, "open the host to new sandboxes again")
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		host := args[0]
		change := client.Drain
		message := "host " + host + " is drained"
		if *undo {
			change = client.Undrain
			message = "host " + host + " takes sandboxes again"
		}
		result, err := change(ctx, host, op.options()...)
		return report(ctx, op, result, result.Notices, err, func() string { return message })
	})
	return command
}
