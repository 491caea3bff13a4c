package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) checkpoints() *cobra.Command {
	command := sandboxCommand("checkpoints", "List a sandbox's checkpoints",
		"List a sandbox's checkpoints, oldest first, with what each added to the bucket.")
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		checkpoints, err := client.Checkpoints(ctx, args[0])
		if err != nil {
			return err
		}
		return show(a, checkpoints, func() { a.printCheckpoints(checkpoints) })
	})
	return command
}

func (a *app) printCheckpoints(checkpoints []sandbox.Checkpoint) {
	rows := [][]string{{"ID", "TAKEN", "CAUSE", "ADDED"}}
	for _, c := range checkpoints {
		taken := c.CreatedAt.Local().Format(time.DateTime)
		rows = append(rows, []string{c.ID, taken, describeCause(c), sandbox.Size(c.Bytes).String()})
	}
	a.printTable(rows)
}

func describeCause(c sandbox.Checkpoint) string {
	cause := string(c.Cause)
	if c.Turn > 0 {
		cause = fmt.Sprintf("turn %d of %s", c.Turn, c.Conversation)
	}
	if c.Inexact {
		cause += " (inexact)"
	}
	return cmp.Or(cause, "(damaged)")
}
