package cli

import (
	"context"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
	"github.com/respawn/respawn/worker"
)

func (a *app) doctor() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check Docker or the cluster, Temporal, the bucket and the guest",
		Long: "Have the worker check what it needs, and name the remedy for each failure. With no worker,\n" +
			"this machine's engine and guest are checked.",
		Example:           "  respawn doctor",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: run(func(ctx context.Context, _ []string) error {
			checks, status, err := runChecks(ctx)
			if err != nil {
				return err
			}
			if err := show(a, checks, func() { a.printChecks(checks) }); err != nil {
				return err
			}
			return status
		}),
	}
}

// runChecks returns the checks, of which the first says whether a worker answers, and the status to exit with.
func runChecks(ctx context.Context) ([]sandbox.Check, exitStatus, error) {
	checks, err := checksFromWorker(ctx)
	if err != nil {
		return checksWithoutWorker(ctx, err)
	}
	var status exitStatus
	if slices.ContainsFunc(checks, func(check sandbox.Check) bool { return !check.OK }) {
		status = 1
	}
	workerCheck := sandbox.Check{Name: "worker", OK: true, Detail: "it answers"}
	return append([]sandbox.Check{workerCheck}, checks...), status, nil
}

func checksFromWorker(ctx context.Context) ([]sandbox.Check, error) {
	client, err := starter.FromEnvironment()
	if err != nil {
		return nil, err
	}
	return client.Checks(ctx)
}

// checksWithoutWorker checks this machine's engine and guest, after workerErr kept the worker from being asked.
func checksWithoutWorker(ctx context.Context, workerErr error) ([]sandbox.Check, exitStatus, error) {
	// The second line is indented to the column in which printChecks starts a detail.
	detail := workerErr.Error() + "\n                Temporal and the bucket are checked through it."
	workerCheck := sandbox.Check{Name: "worker", OK: false, Detail: detail}
	status := exitStatus(exitCode(workerErr))
	if sandbox.CodeOf(workerErr) == sandbox.CodeDenied {
		return []sandbox.Check{workerCheck}, status, nil // There is a worker, so this machine needs no engine.
	}
	checks, err := worker.Check(ctx, worker.Config{
		Runtime: worker.Runtime(os.Getenv("RESPAWN_RUNTIME")),
		Guest:   os.Getenv("RESPAWN_GUEST"),
		Cluster: worker.ClusterConfig{
			Namespace:   os.Getenv("RESPAWN_KUBE_NAMESPACE"),
			PodTemplate: os.Getenv("RESPAWN_POD_TEMPLATE"),
		},
	})
	if err != nil {
		return nil, 0, err
	}
	return append([]sandbox.Check{workerCheck}, checks...), status, nil
}

func (a *app) printChecks(checks []sandbox.Check) {
	for _, check := range checks {
		verdict := a.stdout.Paint(display.Green, "ok  ")
		if !check.OK {
			verdict = a.stdout.Paint(display.Red, "FAIL")
		}
		a.stdout.Printf("%s %-10s %s\n", verdict, check.Name, display.Safe(check.Detail))
	}
}
