package workflows

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// trial is a [Try], a [Bisect] or a [Run]. It works in sandboxes that it makes for itself, and only through requests
// to their entities, as a user would. So quotas, owners and the gateway hold there, and each request runs once.
//
// No entity runs a trial, which would otherwise keep its sandbox from being stopped to make room for the others.
type trial struct {
	*operation
	// mark goes into the record of each of its sandboxes, and with each request to one.
	mark records.Trial
	// sandboxes has the names of those that it may have made, and is to remove if it fails or is cancelled.
	sandboxes []string
	// lastNumber ends the name that it chose last, and taken has names that it knows to be in use.
	lastNumber int
	taken      []string
	room       room
}

// runTrial runs body. If that fails or is cancelled, it removes the trial's sandboxes.
func runTrial(ctx workflow.Context, in wire.Input, kind sandbox.TrialKind, body func(*trial) error) (Outcome, error) {
	return runOperation(ctx, in, func(o *operation) error {
		t := &trial{operation: o, room: newRoom(ctx)}
		t.mark.ID = o.uniqueID().String()
		t.mark.Trial = sandbox.Trial{Kind: kind, Sandbox: in.Sandbox, RequestID: in.ID}
		err := body(t)
		if err == nil || errors.Is(err, errDone) {
			return err
		}
		return t.compensate(sandbox.AsError(err))
	})
}

func (t *trial) compensate(failure *sandbox.Error) error {
	if t.ctx.Err() != nil {
		failure = &sandbox.Error{Code: sandbox.CodeCancelled, Message: fmt.Sprintf("the %s was cancelled", t.mark.Kind)}
	}
	if len(t.sandboxes) == 0 {
		return failure
	}
	t.runToCompletion()
	t.labelPrefix = "Undo - "
	if err := t.removeSandboxes(t.mark, t.sandboxes); err != nil {
		t.undoFailed = true
		return withAftermath(failure, "not all that it made could be removed: "+firstLine(err.Error()))
	}
	failure.Compensated = true
	return withAftermath(failure, "all that it made is removed")
}

// removeSandboxes passes over any that is gone, and any whose name is no longer the trial's.
func (o *operation) removeSandboxes(mark records.Trial, names []string) error {
	return forEach(o.runner, names, func(r runner, name string) error {
		return o.removeSandbox(r.anywhere("Removing "+name), mark, name)
	})
}

func (o *operation) removeSandbox(removing step, mark records.Trial, name string) error {
	_, err := o.request(removing, wire.Request{Op: wire.Remove, Sandbox: name, PartOf: mark})
	return ignoreNotFound(err)
}

// ignoreNotFound is for a request that the removal of its sandbox makes needless.
func ignoreNotFound(err error) error {
	if sandbox.CodeOf(err) == sandbox.CodeNotFound {
		return nil
	}
	return err
}

// request has a sandbox's entity run a request in the name of the operation's own token, and waits for its result.
// A worker that takes the step over submits the same id, and so finds the request under way.
func (o *operation) request(s step, request wire.Request) (wire.Result, error) {
	o.requestCount++
	request.ID = fmt.Sprintf("part-%.13s-%d", o.uniqueID(), o.requestCount)
	request.By = o.in.By
	s.attempts = persistentAttempts
	if o.in.Op == wire.Run {
		// A run has one request under way at a time, so its client can be shown the steps and the output of each.
		s.Follows = request.WorkflowID()
	}
	return get(s, steps.Request, request)
}

// nextName returns a name such as web-try1 that the trial has not chosen before.
func (t *trial) nextName() string {
	for {
		t.lastNumber++
		name := records.TrialNamePrefix(t.mark.Kind, t.in.Sandbox) + strconv.Itoa(t.lastNumber)
		if !slices.Contains(t.taken, name) {
			return name
		}
	}
}

// checkQuota refuses at once a trial that needs more sandboxes than its user has left.
func (t *trial) checkQuota(needed int) stepFunc {
	return func() error {
		if !t.in.By.Restricted {
			return nil
		}
		quota, err := get(t.local(labelCheckingQuota), steps.ReadQuota, steps.QuotaInput{Owner: t.in.By})
		if err == nil && quota.Max > 0 && quota.Used+needed > quota.Max {
			return sandbox.CodeCapacity.Errorf("the token %q has %d of the %d sandboxes that it may, and this needs %d "+
				"more; remove some first: respawn ls", t.in.By, quota.Used, quota.Max, needed)
		}
		return err
	}
}

// finish keeps the trial's result, and what it has made, whatever becomes of the request from here on.
func (t *trial) finish() error {
	t.runToCompletion()
	t.sandboxes = nil
	return t.saveReceipt()
}
