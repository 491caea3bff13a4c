package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/editor"
	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) acp() *cobra.Command {
	command := sandboxCommand("acp", "Be an ACP agent on standard input and output, for editors",
		"Serve the Agent Client Protocol, so that an editor's threads are this sandbox's conversations.\n"+
			"Give this command to the editor as a custom agent.")
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, _ []string) error {
		editor.Serve(ctx, client, ref.Sandbox, home.Default(), os.Stdin, os.Stdout)
		return nil
	})
	return command
}
