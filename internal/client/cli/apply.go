package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) apply() *cobra.Command {
	command := sandboxCommand("apply", "Merge a sandbox's changes into your working tree",
		"Merge what has changed in the sandbox, since the upload or the last apply or sync, into the\n"+
			"working tree that you are in. Your own edits stay, and nothing is staged or committed. On a\n"+
			"conflict it changes nothing, lists the files and exits 4. The sandbox need not be running.")
	command.Example = "  respawn apply web --check\n  respawn apply web"
	var options starter.ApplyOptions
	addFolderFlags(command, &options.Dir, &options.Check)
	command.Flags().BoolVar(&options.Total, "total", false,
		"bring all changes since the upload or clone, even those that you have had and discarded")
	command.Flags().BoolVar(&options.Markers, "markers", false,
		"write what merges, and conflict markers where text does not; it still exits 4")
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		applied, err := client.Apply(ctx, args[0], options)
		a.stderr.Notices(applied.Notices)
		if err != nil {
			return err
		}
		if err := show(a, applied, func() { a.printApplied(applied, options.Check) }); err != nil {
			return err
		}
		if len(applied.Conflicts) > 0 {
			return exitStatus(exitCode(&sandbox.Error{Code: sandbox.CodeConflict}))
		}
		return nil
	})
	return command
}

// addFolderFlags adds the flags that apply and sync share.
func addFolderFlags(command *cobra.Command, dir *string, check *bool) {
	command.Flags().BoolVar(check, "check", false, "only try, and list the files that would change")
	command.Flags().StringVar(dir, "dir", "", "the `folder` that stands for the project (default: the one you are in)")
	_ = command.MarkFlagDirname("dir") // It fails only for a flag that does not exist.
}

func (a *app) printApplied(applied starter.Applied, onlyChecked bool) {
	a.printFileChanges(applied.Files)
	for _, conflict := range applied.Conflicts {
		a.stdout.Printf("%-8s  %s: %s\n", "conflict", changes.Path(conflict.Path).Shown(), conflict.Reason)
	}
	a.stdout.Printf("%s in %s\n", describeCount(len(applied.Files), onlyChecked), changes.Path(applied.Dir).Shown())
}

func (a *app) printFileChanges(files []starter.FileChange) {
	for _, file := range files {
		a.stdout.Printf("%-8s  %s\n", file.Change, changes.Path(file.Path).Shown())
	}
}

func describeCount(files int, onlyChecked bool) string {
	verb := "changed"
	if onlyChecked {
		verb = "would change"
	}
	switch files {
	case 0:
		return "no file " + verb
	case 1:
		return "1 file " + verb
	}
	return fmt.Sprintf("%d files %s", files, verb)
}
