package workflows

import (
	"errors"
	"strconv"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Sweep runs on a schedule. It removes orphans from the bucket and from each host, and has the
// sandboxes that need it tidied, each in its own turn.
func Sweep(ctx workflow.Context) error { return ended(ctx, sweep(ctx)) }

func sweep(ctx workflow.Context) error {
	r := newRunner(ctx)
	chores, err := get(r.anywhere("Sweeping the bucket"), steps.SweepBucket, struct{}{})
	if err != nil {
		return err
	}
	id := "tidy-" + strconv.FormatInt(workflow.GetInfo(ctx).WorkflowStartTime.UnixMicro(), 36)
	return errors.Join(
		inBatches(r, chores.Hosts, func(r runner, name string) error {
			return unlessLost(do(r.on(name, "Sweeping host "+name), steps.SweepHost, struct{}{}))
		}),
		inBatches(r, chores.Untidy, func(r runner, name string) error {
			_, err := get(r.anywhere("Tidying "+name), steps.Request, wire.Request{ID: id, Op: wire.Tidy, Sandbox: name, Auto: true})
			if sandbox.CodeOf(err) == sandbox.CodeCancelled { // it was removed meanwhile, or a user's request came first
				return nil
			}
			return err
		}),
	)
}

// Tidy thins a sandbox's checkpoints and removes the objects that nothing refers to.
func Tidy(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		if !s.exists() {
			return s.gone()
		}
		return do(s.anywhere("Tidying the bucket"), steps.TidyBucket, steps.TidyInput{Record: s.record, LiveSince: in.LiveSince})
	})
}
