package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) hosts() *cobra.Command {
	return &cobra.Command{
		Use:               "hosts",
		Short:             "List the hosts that have workers",
		Example:           "  respawn hosts",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: withClient(func(ctx context.Context, client *starter.Client, _ []string) error {
			hosts, err := client.Hosts(ctx)
			if err != nil {
				return err
			}
			return show(a, hosts, func() { a.printHosts(hosts) })
		}),
	}
}

func (a *app) printHosts(hosts []sandbox.Host) {
	rows := [][]string{{"NAME", "STATE", "RUNNING", "SEEN"}}
	for _, host := range hosts {
		running := strconv.Itoa(host.Running)
		if host.MaxRunning != 0 {
			running += " of " + strconv.Itoa(host.MaxRunning)
		}
		rows = append(rows, []string{host.Name, string(host.State), running, ago(host.SeenAt)})
	}
	a.printTable(rows)
}
