package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/starter"
)

func (a *app) abort() *cobra.Command {
	command := &cobra.Command{
		Use:   "abort BOX [REQUEST]",
		Short: "Cancel a sandbox's running operation, or a queued request",
		Long: "Cancel the lifecycle operation that is running, and return once it has undone itself. If there\n" +
			"is none, cancel the sandbox's try, bisect or run. With a request id, as status lists them, cancel\n" +
			"that request, running or queued.",
		Example:           "  respawn abort web\n  respawn abort web nightly-reset",
		Args:              cobra.MatchAll(cobra.RangeArgs(1, 2), refuseConversation),
		ValidArgsFunction: completeArgs(sandboxNames),
	}
	op := a.newOperation(command)
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		name := args[0]
		var requestID string
		if len(args) > 1 {
			requestID = args[1]
		}
		aborted, err := client.Abort(ctx, name, requestID, op.options()...)
		return report(ctx, op, aborted, aborted.Notices, err, func() string { return describeAbort(name, aborted) })
	})
	return command
}

func describeAbort(name string, aborted starter.Aborted) string {
	if aborted.Request == nil {
		return name + " has no operation running"
	}
	request := display.SafeLine(aborted.Request.Name + " " + aborted.Request.RequestID)
	if !aborted.Stopped {
		return request + " was too far on, and is done"
	}
	return request + " is aborted"
}
