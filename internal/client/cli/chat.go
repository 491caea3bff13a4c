package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/chat"
	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) chat() *cobra.Command {
	return &cobra.Command{
		Use:   "chat CONV",
		Short: "Talk to an agent",
		Long: "Talk to an agent, with line editing and history. What you type during a turn steers it, and Esc\n" +
			"cancels it. Ctrl-J starts a new line. /help lists the commands, which Tab completes. Ctrl-D leaves.\n\n" +
			"Given a sandbox alone, it goes on in the conversation that /new, /fork or /model last moved to.",
		Example:           "  respawn chat web",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeArgs(conversationNames),
		RunE: withClient(func(ctx context.Context, client *starter.Client, args []string) error {
			ref, err := sandbox.ParseRef(args[0])
			if err != nil {
				return err
			}
			if a.json || !a.stdout.IsTerminal() || !isTerminal(os.Stdin) {
				return sandbox.CodeInvalid.Errorf("chat needs a terminal; in a script, use: respawn prompt")
			}
			return chat.Run(ctx, client, chat.Options{
				Ref:         ref,
				FollowMoves: !strings.Contains(args[0], "/"),
				Home:        home.Default(),
				Screen:      a.stdout,
			})
		}),
	}
}
