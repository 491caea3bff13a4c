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

func (a *app) reset() *cobra.Command {
	command := onSandbox("reset", "Move a sandbox's conversations to a clean container",
		"Replace a sandbox's container and workspace with clean ones, run setup.sh, and reattach its\n"+
			"conversations. If that fails, the old container comes back with its files.")
	command.Example = "  respawn reset web\n  respawn reset web --keep-workspace --yes"
	o := a.operation(command).forcible(command).asking(command)
	keep := command.Flags().Bool("keep-workspace", false, "bring the files along")
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		options, loss := o.options(), "Sandbox %q will lose its processes, its packages and all changes to its files, which a checkpoint keeps."
		if *keep {
			options, loss = append(options, starter.KeepWorkspace()), "Sandbox %q will lose its processes, its packages and the files that checkpoints leave out."
		}
		if err := o.confirm(ctx, client, args[0], fmt.Sprintf(loss, args[0])); err != nil {
			return err
		}
		outcome, err := client.Reset(ctx, args[0], options...)
		if !*keep {
			outcome.Notices = slices.Concat(outcome.Notices, wayBack(outcome), whySetupDiffers(outcome, err))
		}
		return o.report(ctx, outcome, err)
	})
	return command
}

func whySetupDiffers(outcome starter.Outcome, err error) []string {
	if err == nil || sandbox.AsError(err).Step != api.StepRunningSetup {
		return nil
	}
	return []string{"setup ran in a clean workspace, without the changes made in the sandbox; " +
		"add --keep-workspace, or send mended files with: respawn set " + outcome.Name + " --repo or --setup"}
}

func wayBack(outcome starter.Outcome) []string {
	if outcome.Checkpoint == nil {
		return nil
	}
	return []string{fmt.Sprintf("to get the earlier files back: respawn restore %s --checkpoint %s", outcome.Name, outcome.Checkpoint.ID)}
}
