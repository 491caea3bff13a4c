package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

const (
	resetWarning = "Sandbox %q will lose its processes, its packages and all changes to its files, " +
		"which a checkpoint keeps."
	keepWorkspaceWarning = "Sandbox %q will lose its processes, its packages and the files that checkpoints leave out."
)

func (a *app) reset() *cobra.Command {
	command := sandboxCommand("reset", "Move a sandbox's conversations to a clean container",
		"Replace a sandbox's container and workspace with clean ones, run install.sh unless its result is\n"+
			"cached, run setup.sh, and reattach its conversations. If that fails, the old container comes\n"+
			"back with its files.")
	command.Example = "  respawn reset web\n  respawn reset web --keep-workspace --yes"
	op := a.newOperation(command)
	op.addForceFlag(command)
	op.addNoCacheFlag(command)
	op.addYesFlag(command)
	keepWorkspace := command.Flags().Bool("keep-workspace", false, "bring the files along")
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		name := args[0]
		options := op.options()
		warning, confirm := resetWarning, op.confirmLoss
		if *keepWorkspace {
			options = append(options, starter.KeepWorkspace())
			warning, confirm = keepWorkspaceWarning, op.confirm
		}
		if err := confirm(ctx, client, name, fmt.Sprintf(warning, name)); err != nil {
			return err
		}
		outcome, err := client.Reset(ctx, name, options...)
		if !*keepWorkspace {
			outcome.Notices = slices.Concat(outcome.Notices, restoreHint(outcome), cleanSetupNotice(outcome, err))
		}
		return op.reportState(ctx, outcome, err)
	})
	return command
}

// cleanSetupNotice explains, if a reset failed in setup, why a script that works in the sandbox may fail there.
func cleanSetupNotice(outcome starter.Outcome, err error) []string {
	if err == nil || sandbox.AsError(err).Step != api.StepRunningSetup {
		return nil
	}
	return []string{"setup ran in a clean workspace, without the changes made in the sandbox; " +
		"add --keep-workspace, or send mended files with: respawn set " + outcome.Name + " --repo or --setup"}
}
