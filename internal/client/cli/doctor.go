package cli

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
	"github.com/respawn/respawn/worker"
)

func (a *app) doctor() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Check Docker, Temporal, the bucket and the guest",
		Long:    "Have the worker check what it needs, and name the remedy for each failure. With no worker,\nthis machine's engine and guest are checked.",
		Example: "  respawn doctor", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: run(func(ctx context.Context, _ []string) error {
			checks, status, err := examine(ctx)
			if err != nil {
				return err
			}
			return cmp.Or[error](show(a, checks, func() {
				for _, check := range checks {
					verdict := a.out.Paint(display.Green, "ok  ")
					if !check.OK {
						verdict = a.out.Paint(display.Red, "FAIL")
					}
					a.out.Printf("%s %-9s %s\n", verdict, check.Name, display.Safe(check.Detail))
				}
			}), status)
		}),
	}
}

func examine(ctx context.Context) (checks []sandbox.Check, status exitStatus, _ error) {
	client, err := starter.FromEnvironment()
	if err == nil {
		checks, err = client.Checks(ctx)
	}
	own := sandbox.Check{Name: "worker", OK: true, Detail: "it answers"}
	if err != nil {
		own.OK, own.Detail, status = false, err.Error()+"\n               Temporal and the bucket are checked through it.", exitStatus(exitCode(err))
		if checks, err = worker.Check(ctx, worker.Config{Runtime: worker.Runtime(os.Getenv("RESPAWN_RUNTIME")), Guest: os.Getenv("RESPAWN_GUEST")}); err != nil {
			return nil, 0, err
		}
	}
	if slices.ContainsFunc(checks, func(c sandbox.Check) bool { return !c.OK }) {
		status = cmp.Or(status, 1)
	}
	return append([]sandbox.Check{own}, checks...), status, nil
}

func (a *app) version() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Example: "  respawn version", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: run(func(context.Context, []string) error {
			return show(a, map[string]string{"version": api.Version()}, func() { a.out.Printf("respawn %s\n", api.Version()) })
		}),
	}
}
