package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/internal/client/pull"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) pull() *cobra.Command {
	command := sandboxCommand("pull", "Fetch a sandbox's work into a local branch",
		"Fetch the sandbox's commits, and its uncommitted work as one more, into a branch of the\n"+
			"repository that you are in. Nothing else in the repository changes.")
	command.Example = "  respawn pull web\n  git diff HEAD respawn/web"
	branch := command.Flags().StringP("branch", "b", "", "the local branch (default: respawn/BOX)")
	force := command.Flags().Bool("force", false, "replace the branch even if it has commits that the sandbox lacks")
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		name := args[0]
		if err := sandbox.ValidateName(name); err != nil {
			return err
		}
		download := func(w io.Writer, have []string) error {
			if err := a.wake(ctx, client, name); err != nil {
				return err
			}
			return client.Bundle(ctx, w, name, have)
		}
		result, err := pull.Into(ctx, cmp.Or(*branch, "respawn/"+name), *force, download)
		if err != nil {
			return err
		}
		return a.showPulled(result)
	})
	return command
}

func (a *app) showPulled(result pull.Result) error {
	if result.Replaced != "" {
		notice := fmt.Sprintf("%.10s is no longer on the branch; to keep it: git branch NAME %.10[1]s", result.Replaced)
		a.stderr.Notices([]string{notice})
	}
	return show(a, result, func() {
		a.stdout.Printf("%s is at %.10s %s\n", result.Branch, result.Commit, display.SafeLine(result.Subject))
	})
}
