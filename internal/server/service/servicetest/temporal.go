package servicetest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Temporal admits every request, and ends it as its fields say. Set those before the call under test.
type Temporal struct {
	// Admission and Refusal are the answer to each request.
	Admission wire.Admission
	Refusal   error
	// Workflow, if set, plays the part of each request's workflow. Otherwise that ends at once.
	Workflow func(ctx context.Context, report func(dispatch.Event)) (wire.Result, error)
	// Progress has the workflows that exist, by id, and Agendas the entities' answers, by sandbox.
	Progress map[string]dispatch.Progress
	Agendas  map[string]wire.Agenda
	// Down makes it fail as a Temporal does that cannot be reached. It may be changed at any time.
	Down atomic.Bool

	mu        sync.Mutex
	submitted []wire.Request
}

var errDown = errors.New("connection refused")

// EndWith makes each workflow report the events and then end.
func (t *Temporal) EndWith(result wire.Result, err error, events ...dispatch.Event) {
	t.Workflow = func(_ context.Context, report func(dispatch.Event)) (wire.Result, error) {
		for _, event := range events {
			report(event)
		}
		return result, err
	}
}

// Submitted returns the requests that were admitted, in order.
func (t *Temporal) Submitted() []wire.Request {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.submitted)
}

// Ping fails while Temporal is down.
func (t *Temporal) Ping(context.Context) error {
	if t.Down.Load() {
		return errDown
	}
	return nil
}

// Submit notes a request, unless it is refused.
func (t *Temporal) Submit(ctx context.Context, request wire.Request) (wire.Admission, error) {
	if err := t.Ping(ctx); err != nil {
		return wire.Admission{}, err
	}
	if t.Refusal != nil {
		return wire.Admission{}, t.Refusal
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.submitted = append(t.submitted, request)
	return t.Admission, nil
}

// FollowWorkflow runs the field Workflow.
func (t *Temporal) FollowWorkflow(ctx context.Context, _ string, report func(dispatch.Event)) (wire.Result, error) {
	if t.Workflow == nil {
		return wire.Result{}, nil
	}
	return t.Workflow(ctx, report)
}

// Follow runs the field Workflow.
func (t *Temporal) Follow(ctx context.Context, request wire.Request, report func(dispatch.Event)) (wire.Result, error) {
	return t.FollowWorkflow(ctx, request.WorkflowID(), report)
}

// Result runs the field Workflow.
func (t *Temporal) Result(ctx context.Context, workflowID string) (wire.Result, error) {
	return t.FollowWorkflow(ctx, workflowID, func(dispatch.Event) {})
}

// Run submits a request and runs the field Workflow.
func (t *Temporal) Run(ctx context.Context, request wire.Request) (wire.Result, error) {
	if _, err := t.Submit(ctx, request); err != nil {
		return wire.Result{}, err
	}
	return t.Result(ctx, request.WorkflowID())
}

// Describe reads the field Progress.
func (t *Temporal) Describe(ctx context.Context, workflowID string) (dispatch.Progress, error) {
	if err := t.Ping(ctx); err != nil {
		return dispatch.Progress{}, err
	}
	return t.Progress[workflowID], nil
}

// Agenda reads the field Agendas.
func (t *Temporal) Agenda(ctx context.Context, name string) (wire.Agenda, error) {
	return t.Agendas[name], t.Ping(ctx)
}

// Attempts knows of none.
func (t *Temporal) Attempts(ctx context.Context, _ string) ([]sandbox.Attempt, error) {
	return nil, t.Ping(ctx)
}

// LastPoll has heard of no host.
func (t *Temporal) LastPoll(ctx context.Context, _ string) (time.Time, error) {
	return time.Time{}, t.Ping(ctx)
}
