package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/starter"
)

func (a *app) hosts() *cobra.Command {
	return &cobra.Command{
		Use: "hosts", Short: "List the hosts that have workers", Example: "  respawn hosts", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: withClient(func(ctx context.Context, client *starter.Client, _ []string) error {
			hosts, err := client.Hosts(ctx)
			if err != nil {
				return err
			}
			return show(a, hosts, func() {
				rows := [][]string{{"NAME", "STATE", "RUNNING", "SEEN"}}
				for _, host := range hosts {
					rows = append(rows, []string{host.Name, string(host.State), strings.TrimSuffix(fmt.Sprintf("%d of %d", host.Running, host.MaxRunning), " of 0"), ago(host.SeenAt)})
				}
				a.table(rows)
			})
		}),
	}
}

func (a *app) drain() *cobra.Command {
	command := &cobra.Command{
		Use: "drain HOST", Short: "Move every sandbox off a host",
		Long: "Close a host to new sandboxes and recycle its own. Those that were running are resumed on other\n" +
			"hosts; their live turns are interrupted. A host whose worker is down is given up at once.",
		Example: "  respawn drain build-2\n  respawn drain build-2 --undo",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
	}
	o := a.operation(command).forcible(command)
	undo := command.Flags().Bool("undo", false, "open the host to new sandboxes again")
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		drain, done := client.Drain, " is drained"
		if *undo {
			drain, done = client.Undrain, " takes sandboxes again"
		}
		drained, err := drain(ctx, args[0], o.options()...)
		return finish(ctx, o, drained, drained.Notices, err, func() string { return "host " + args[0] + done })
	})
	return command
}
