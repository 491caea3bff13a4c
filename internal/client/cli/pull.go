package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/starter"
)

func (a *app) pull() *cobra.Command {
	command := sandboxCommand("pull", "Fetch a sandbox's work into a local branch",
		"Fetch the sandbox's commits, and its uncommitted work as one more, into a branch of the\n"+
			"repository that you are in. No other ref and none of your files change.")
	command.Example = "  respawn pull web\n  git diff HEAD respawn/web"
	var options starter.PullOptions
	command.Flags().StringVarP(&options.Branch, "branch", "b", "", "the local branch (default: respawn/BOX)")
	command.Flags().BoolVar(&options.Force, "force", false,
		"replace the branch even if it has commits that the sandbox lacks")
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		progress := display.Progress{Screen: a.stderr}
		pulled, err := client.Pull(ctx, args[0], options, a.observeOnTerminal(&progress))
		progress.Clear()
		a.stderr.Notices(pulled.Notices)
		if err != nil {
			return err
		}
		return a.showPulled(pulled)
	})
	return command
}

func (a *app) showPulled(pulled starter.Pulled) error {
	if pulled.Replaced != "" {
		notice := fmt.Sprintf("%.10s is no longer on the branch; to keep it: git branch NAME %.10[1]s", pulled.Replaced)
		a.stderr.Notices([]string{notice})
	}
	return show(a, pulled, func() {
		a.stdout.Printf("%s is at %.10s %s\n", pulled.Branch, pulled.Commit, display.SafeLine(pulled.Subject))
	})
}
