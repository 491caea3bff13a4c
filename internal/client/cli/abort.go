package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/starter"
)

func (a *app) abort() *cobra.Command {
	command := &cobra.Command{
		Use: "abort BOX [REQUEST]", Short: "Cancel a sandbox's running operation, or a queued request",
		Long: "Cancel the lifecycle operation that is running, and return once it has undone itself. With a\n" +
			"request id, as status lists them, cancel that request, running or queued.",
		Example: "  respawn abort web\n  respawn abort web nightly-reset",
		Args:    cobra.MatchAll(cobra.RangeArgs(1, 2), noConversation), ValidArgsFunction: completeFirst(sandboxNames),
	}
	o := a.operation(command)
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		aborted, err := client.Abort(ctx, args[0], strings.Join(args[1:], ""), o.options()...)
		return finish(ctx, o, aborted, aborted.Notices, err, func() string {
			if aborted.Request == nil {
				return args[0] + " has no operation running"
			}
			request := display.Line(aborted.Request.Name + " " + aborted.Request.RequestID)
			if !aborted.Stopped {
				return request + " was too far on, and is done"
			}
			return request + " is aborted"
		})
	})
	return command
}
