package workflows

import (
	"errors"
	"strconv"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Sweep runs on a schedule. It removes orphans from the bucket and from each host, and the sandboxes of trials that
// were cut short. It submits a [Tidy] to the entity of each sandbox that needs one.
func Sweep(ctx workflow.Context) error { return endWith(ctx, sweep(ctx)) }

func sweep(ctx workflow.Context) error {
	r := newRunner(ctx)
	remaining, err := get(r.anywhere("Sweeping the bucket"), steps.SweepBucket, struct{}{})
	if err != nil {
		return err
	}
	// The sandboxes are tidied even if a host could not be swept.
	hostsErr := forEach(r, remaining.Hosts, sweepHost)
	tidyErr := forEach(r, remaining.Untidy, requestTidy)
	straysErr := forEach(r, remaining.Strays, removeStray)
	return errors.Join(hostsErr, tidyErr, straysErr)
}

func sweepHost(r runner, host string) error {
	return ignoreLostHost(do(r.on(host, "Sweeping host "+host), steps.SweepHost, struct{}{}))
}

// sweepID tells one sweep's requests from another's.
func sweepID(r runner) string {
	return strconv.FormatInt(workflow.GetInfo(r.ctx).WorkflowStartTime.UnixMicro(), 36)
}

func removeStray(r runner, stray steps.Stray) error {
	request := wire.Request{ID: "stray-" + sweepID(r), Op: wire.Remove, Sandbox: stray.Name, PartOf: stray.MadeBy}
	request.Auto = true
	_, err := get(r.anywhere("Removing "+stray.Name), steps.Request, request)
	return ignoreNotFound(err)
}

func requestTidy(r runner, name string) error {
	request := wire.Request{ID: "tidy-" + sweepID(r), Op: wire.Tidy, Sandbox: name, Auto: true}
	_, err := get(r.anywhere("Tidying "+name), steps.Request, request)
	if sandbox.CodeOf(err) == sandbox.CodeCancelled {
		// The sandbox was removed meanwhile, or the tidying gave way to a user's request.
		return nil
	}
	return err
}

// Tidy thins a sandbox's checkpoints and removes the objects that nothing refers to.
func Tidy(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		if !s.exists() {
			s.reportRemoved()
			return nil
		}
		tidying := s.anywhere("Tidying the bucket")
		return do(tidying, steps.TidyBucket, steps.TidyInput{Record: s.record, LiveSince: in.LiveSince})
	})
}
