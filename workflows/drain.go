package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Drain closes a host to new sandboxes and recycles those that it has. The ones that were running
// are resumed elsewhere. With Undo, it only opens the host again.
func Drain(ctx workflow.Context, in wire.Input) (Outcome, error) {
	if err := serveDigest(ctx, in); err != nil {
		return Outcome{}, err
	}
	outcome, err := drain(ctx, in)
	return outcome, endWith(ctx, err)
}

func drain(ctx workflow.Context, in wire.Input) (Outcome, error) {
	r := newRunner(ctx)
	if err := do(r.anywhere("Updating the host"), steps.CloseHost, in.Request); err != nil {
		return Outcome{}, wire.Final(sandbox.Public(err))
	}
	if in.Undo {
		return Outcome{}, nil
	}
	all, err := get(r.anywhere("Listing its sandboxes"), steps.ListHostedSandboxes, in.Host)
	if err != nil {
		return Outcome{}, wire.Final(sandbox.Public(err))
	}

	var outcome Outcome
	err = forEach(r, all, func(r runner, hosted steps.HostedSandbox) error {
		err := moveOffHost(r, in, hosted)
		moved := fmt.Sprintf("%s is off host %s", hosted.Name, in.Host)
		switch {
		case err == nil:
			outcome.Notices = append(outcome.Notices, moved)
		case sandbox.CodeOf(err) == sandbox.CodeCapacity:
			outcome.Notices = append(outcome.Notices, moved+", and stays recycled for lack of room")
		case sandbox.CodeOf(err) == sandbox.CodeNotFound:
			// The sandbox was removed meanwhile.
		default:
			return fmt.Errorf("%s: %s", hosted.Name, firstLine(err.Error()))
		}
		return nil
	})
	if err != nil {
		return outcome, wire.Final(fmt.Errorf("not every sandbox was moved off host %q:\n%w", in.Host, err))
	}
	return outcome, nil
}

// moveOffHost recycles a sandbox and, if it was running, resumes it.
func moveOffHost(r runner, in wire.Input, hosted steps.HostedSandbox) error {
	id := fmt.Sprintf("drain-%s-%s", in.Host, in.Digest())
	recycle := wire.Request{ID: id, Op: wire.Recycle, Sandbox: hosted.Name, Force: in.Force}
	if _, err := get(r.anywhere("Recycling "+hosted.Name), steps.Request, recycle); err != nil {
		return err
	}
	if !hosted.Live {
		return nil
	}
	resume := wire.Request{ID: id + "+resume", Op: wire.Resume, Sandbox: hosted.Name}
	_, err := get(r.anywhere("Resuming "+hosted.Name), steps.Request, resume)
	return err
}
