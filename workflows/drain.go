package workflows

import (
	"errors"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Drain closes a host to new sandboxes and recycles those that it has. The ones that were running
// are resumed elsewhere.
func Drain(ctx workflow.Context, in wire.Input) (Outcome, error) {
	if err := serveDigest(ctx, in); err != nil {
		return Outcome{}, err
	}
	outcome, err := drain(ctx, in)
	return outcome, ended(ctx, err)
}

func drain(ctx workflow.Context, in wire.Input) (Outcome, error) {
	r := newRunner(ctx)
	var outcome Outcome
	var tenants []steps.HostedSandbox
	err := do(r.anywhere("Updating the host"), steps.CloseHost, in.Request)
	if err == nil && !in.Undo {
		tenants, err = get(r.anywhere("Listing its sandboxes"), steps.ListTenants, in.Host)
	}
	if err != nil {
		return outcome, wire.Final(sandbox.Public(err))
	}
	err = inBatches(r, tenants, func(r runner, tenant steps.HostedSandbox) error {
		move := wire.Request{ID: fmt.Sprintf("drain-%s-%s", in.Host, in.Digest()), Op: wire.Recycle, Sandbox: tenant.Name, Force: in.Force}
		_, err := get(r.anywhere("Recycling "+tenant.Name), steps.Request, move)
		if err == nil && tenant.Live {
			_, err = get(r.anywhere("Resuming "+tenant.Name), steps.Request, wire.Request{ID: move.ID + "+resume", Op: wire.Resume, Sandbox: tenant.Name})
		}
		switch code := sandbox.CodeOf(err); {
		case err == nil:
			outcome.Notices = append(outcome.Notices, fmt.Sprintf("%s is off host %s", tenant.Name, in.Host))
		case code == sandbox.CodeCapacity:
			outcome.Notices = append(outcome.Notices, fmt.Sprintf("%s is off host %s, and stays recycled for lack of room", tenant.Name, in.Host))
		case code != sandbox.CodeNotFound:
			return fmt.Errorf("%s: %s", tenant.Name, firstLine(err.Error()))
		}
		return nil
	})
	if err != nil {
		return outcome, wire.Final(fmt.Errorf("not every sandbox was moved off host %q:\n%w", in.Host, err))
	}
	return outcome, nil
}

// atOnce is how many sandboxes a drain or a sweep works on at a time.
const atOnce = 4

func inBatches[T any](r runner, items []T, work func(runner, T) error) (failures error) {
	workers := workflow.NewWaitGroup(r.ctx)
	for range atOnce {
		workers.Go(r.ctx, func(ctx workflow.Context) {
			own := r
			for own.ctx = ctx; len(items) > 0; {
				item := items[0]
				items = items[1:]
				err := work(own, item)
				failures = errors.Join(failures, err)
			}
		})
	}
	workers.Wait(r.ctx)
	return failures
}
