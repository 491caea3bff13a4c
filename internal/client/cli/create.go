package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/starter"
)

func (a *app) create() *cobra.Command {
	command := &cobra.Command{
		Use:   "create BOX",
		Short: "Make a sandbox",
		Long: "Make a sandbox and its main conversation: start a container, clone or upload the repository,\n" +
			"run its .respawn/install.sh and .respawn/setup.sh, and start the agent, which is claude unless\n" +
			"another is named. What install.sh makes is cached, so later sandboxes need not run it.",
		Example:           "  respawn create web --agent claude --repo .\n  respawn create api -f spec.yaml",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := addSpecFlags(command)
	op := a.newOperation(command)
	op.addNoCacheFlag(command)
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		spec, err := flags.readForNewSandbox(ctx)
		if err != nil {
			return err
		}
		outcome, err := client.Create(ctx, args[0], spec, op.options()...)
		return op.reportState(ctx, outcome, err)
	})
	return command
}
