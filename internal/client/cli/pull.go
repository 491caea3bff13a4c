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
	command := onSandbox("pull", "Fetch a sandbox's work into a local branch",
		"Fetch the sandbox's commits, and its uncommitted work as one more, into a branch of the\nrepository that you are in. Nothing else in the repository changes.")
	command.Example = "  respawn pull web\n  git diff HEAD respawn/web"
	branch := command.Flags().StringP("branch", "b", "", "the local branch (default: respawn/BOX)")
	force := command.Flags().Bool("force", false, "replace the branch even if it has commits that the sandbox lacks")
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		if err := sandbox.ValidateName(args[0]); err != nil {
			return err
		}
		pulled, err := pull.Into(ctx, cmp.Or(*branch, "respawn/"+args[0]), *force, func(w io.Writer, have []string) error {
			if err := a.wake(ctx, client, args[0]); err != nil {
				return err
			}
			return client.Bundle(ctx, w, args[0], have)
		})
		if err != nil {
			return err
		}
		if pulled.Replaced != "" {
			a.err.Notices([]string{fmt.Sprintf("%.10s is no longer on the branch; to keep it: git branch NAME %.10[1]s", pulled.Replaced)})
		}
		return show(a, pulled, func() {
			a.out.Printf("%s is at %.10s %s\n", pulled.Branch, pulled.Commit, display.Line(pulled.Subject))
		})
	})
	return command
}
