package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/respawn/respawn/internal/client/chat"
	"github.com/respawn/respawn/internal/client/editor"
	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) chat() *cobra.Command {
	return &cobra.Command{
		Use: "chat CONV", Short: "Talk to an agent",
		Long:    "Talk to an agent, with line editing. What you type during a turn steers it, and Ctrl-C cancels\nit. /help lists the commands, which Tab completes. Ctrl-D leaves.",
		Example: "  respawn chat web", Args: cobra.ExactArgs(1), ValidArgsFunction: completeFirst(conversationNames),
		RunE: withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, _ []string) error {
			if a.json || a.out.Width == 0 || !term.IsTerminal(int(os.Stdin.Fd())) {
				return sandbox.CodeInvalid.Errorf("chat needs a terminal; in a script, use: respawn prompt")
			}
			return chat.Run(ctx, client, ref, a.out)
		}),
	}
}

func (a *app) acp() *cobra.Command {
	command := onSandbox("acp", "Be an ACP agent on standard input and output, for editors",
		"Serve the Agent Client Protocol, so that an editor's threads are this sandbox's conversations.\nGive this command to the editor as a custom agent.")
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, _ []string) error {
		editor.Serve(ctx, client, ref.Sandbox, home.Default(), os.Stdin, os.Stdout)
		return nil
	})
	return command
}
