package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) checkpoint() *cobra.Command {
	command := sandboxCommand("checkpoint", "Store a sandbox's workspace now",
		"Store a sandbox's workspace now. Nothing that is running is disturbed.")
	op := a.newOperation(command)
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		outcome, err := client.Checkpoint(ctx, args[0], op.options()...)
		return op.reportOutcome(ctx, outcome, err, func() string {
			return fmt.Sprintf("checkpoint %s added %s", outcome.Checkpoint.ID, sandbox.Size(outcome.Checkpoint.Bytes))
		})
	})
	return command
}
