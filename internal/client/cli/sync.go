package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/starter"
)

func (a *app) sync() *cobra.Command {
	command := sandboxCommand("sync", "Merge your new commits and edits into a sandbox",
		"Merge the new commits and edits of the working tree that you are in into the sandbox. The\n"+
			"agent's work stays, and it is told at its next prompt. A checkpoint is taken first. On a\n"+
			"conflict it changes nothing, lists the files and exits 4.")
	command.Example = "  git pull && respawn sync web"
	op := a.newOperation(command)
	var options starter.SyncOptions
	addFolderFlags(command, &options.Dir, &options.Check)
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		synced, err := client.Sync(ctx, args[0], options, op.options()...)
		wasSubmitted := synced.RequestID != ""
		op.detach = op.detach && wasSubmitted
		notices := slices.Concat(synced.Notices, restoreHint(synced.Outcome))
		return report(ctx, op, synced, notices, err, func() string {
			a.printFileChanges(synced.Files)
			summary := describeCount(len(synced.Files), options.Check) + " in " + synced.Name
			if synced.NewCommits {
				summary += ", with your commits"
			}
			return summary
		})
	})
	return command
}
