package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/chat"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) chat() *cobra.Command {
	return &cobra.Command{
		Use:   "chat CONV",
		Short: "Talk to an agent",
		Long: "Talk to an agent, with line editing. What you type during a turn steers it, and Ctrl-C cancels\n" +
			"it. /help lists the commands, which Tab completes. Ctrl-D leaves.",
		Example:           "  respawn chat web",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeArgs(conversationNames),
		RunE: withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, _ []string) error {
			if a.json || !a.stdout.IsTerminal() || !isTerminal(os.Stdin) {
				return sandbox.CodeInvalid.Errorf("chat needs a terminal; in a script, use: respawn prompt")
			}
			return chat.Run(ctx, client, ref, a.stdout)
		}),
	}
}
