package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/api"
)

func (a *app) version() *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print the version",
		Example:           "  respawn version",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: run(func(context.Context, []string) error {
			version := api.Version()
			return show(a, map[string]string{"version": version}, func() { a.stdout.Printf("respawn %s\n", version) })
		}),
	}
}
