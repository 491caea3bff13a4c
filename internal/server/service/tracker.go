package service

import (
	"context"
	"net/url"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// watchEvery is how often Temporal is pinged, and asked for the detail of the current step.
const watchEvery = 500 * time.Millisecond

// tracker turns what Temporal says of one request into progress for its caller.
type tracker struct {
	service *Service
	info    api.Info
	request wire.Request
	call    Call

	// mu guards the fields below, and is held while progress is reported.
	mu         sync.Mutex
	ticket     api.Ticket
	isAdmitted bool
	// queued says that the request waits behind others, and so has no workflow yet.
	queued bool
	// current is the last news of the step that began last, and detail what that step last said of itself.
	current dispatch.Event
	detail  string
	// attempts are those that were reported last.
	attempts []sandbox.Attempt
}

func (s *Service) newTracker(ctx context.Context, request wire.Request, call Call) *tracker {
	ticket := api.Ticket{RequestID: request.ID, WorkflowID: request.WorkflowID()}
	return &tracker{service: s, info: s.InfoFor(ctx), request: request, call: call, ticket: ticket}
}

func (t *tracker) report(progress api.Progress) {
	if t.call.Report != nil {
		t.call.Report(progress)
	}
}

func (t *tracker) admitted(ctx context.Context, admission wire.Admission) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.isAdmitted = true
	t.queued = admission.Queued
	if t.queued {
		t.ticket.WorkflowURL = t.entityPage()
	} else {
		t.ticket.WorkflowURL = t.requestPage(ctx)
	}
	t.report(api.Progress{Admitted: new(t.ticket)})
}

func (t *tracker) step(ctx context.Context, event dispatch.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queued && event.Step != dispatch.Queued {
		t.queued = false
		t.ticket.WorkflowURL = t.requestPage(ctx)
		t.report(api.Progress{Started: new(t.ticket)})
	}
	if event == t.current {
		return
	}
	t.report(api.Progress{Step: newsOf(event)})
	// Steps may overlap, and the end of an earlier one leaves the later one current.
	if !event.Ended || event.Step == t.current.Step {
		t.current = event
		t.detail = ""
	}
}

func newsOf(event dispatch.Event) *api.StepNews {
	return &api.StepNews{
		WorkflowID: event.WorkflowID,
		Seq:        event.Seq,
		Label:      event.Step.Label,
		SetupRun:   event.Step.SetupRun,
		Turn:       event.Step.Turn,
		Ended:      event.Ended,
		Failed:     event.Failed,
	}
}

// finalTicket links to the request's own workflow, even if that ended with no step to show that it had begun.
func (t *tracker) finalTicket(ctx context.Context) api.Ticket {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queued && ctx.Err() == nil {
		t.ticket.WorkflowURL = t.requestPage(ctx)
	}
	return t.ticket
}

// whileTemporalAnswers returns a context that ends if [tracker.watchTemporal] fails. Once stop has
// returned, that reports nothing more.
func (t *tracker) whileTemporalAnswers(ctx context.Context) (_ context.Context, stop func()) {
	ctx, giveUp := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		if err := t.watchTemporal(ctx); err != nil {
			giveUp(t.service.errTemporalUnreachable(ctx, t.request, err))
		}
	})
	return ctx, func() {
		giveUp(nil)
		watching.Wait()
	}
}

// watchTemporal reports the details of slow steps until ctx ends. It fails once Temporal has been
// silent for longer than the call's patience.
func (t *tracker) watchTemporal(ctx context.Context) error {
	// A ping takes up to two seconds to fail, so the wait is cut a little short to end on time.
	limit := t.call.Patience - time.Second
	lastHeard := time.Now()
	for pace.Sleep(ctx, watchEvery) == nil {
		err := t.service.Temporal.Ping(ctx)
		switch {
		case err == nil:
			lastHeard = time.Now()
			t.reportDetail(ctx)
			t.reportAttempts(ctx)
		case ctx.Err() == nil && time.Since(lastHeard) > limit:
			return err
		}
	}
	return nil
}

// reportDetail reports what the current step says of itself, if that is new. A turn has its events instead.
func (t *tracker) reportDetail(ctx context.Context) {
	t.mu.Lock()
	current := t.current
	t.mu.Unlock()
	if t.call.Report == nil || current.WorkflowID == "" || current.Ended || current.Step.Turn != 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	progress, err := t.service.Temporal.Describe(ctx, current.WorkflowID)
	if err != nil || progress.Detail == "" {
		return
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current != current || t.detail == progress.Detail {
		return
	}
	t.detail = progress.Detail
	news := newsOf(current)
	news.Seq = 0
	news.Detail = progress.Detail
	t.report(api.Progress{Step: news})
}

// reportAttempts reports those of a try or a run, if they have changed.
func (t *tracker) reportAttempts(ctx context.Context) {
	t.mu.Lock()
	// Until the request is admitted, the workflow of its id may be another's.
	isOwn := t.isAdmitted
	t.mu.Unlock()
	if t.call.Report == nil || !isOwn || (t.request.Op != wire.Try && t.request.Op != wire.Run) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	attempts, err := t.service.Temporal.Attempts(ctx, t.request.WorkflowID())

	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil && !reflect.DeepEqual(attempts, t.attempts) {
		t.attempts = attempts
		t.report(api.Progress{Attempts: attempts})
	}
}

// page returns a workflow's page in the Temporal UI, or "" if the worker knows of no UI.
func (t *tracker) page(workflowID string) string {
	info := t.info
	if info.TemporalUI == "" {
		return ""
	}
	namespace := url.PathEscape(info.TemporalNamespace)
	return info.TemporalUI + "/namespaces/" + namespace + "/workflows/" + url.PathEscape(workflowID)
}

// entityPage is the page that shows the sandbox's queue.
func (t *tracker) entityPage() string { return t.page(wire.EntityID(t.request.Sandbox)) }

// requestPage is the page of the request's own workflow. The UI finds a workflow's run by a query
// that a quote or a backslash in the id breaks, so for such an id the link names the run.
func (t *tracker) requestPage(ctx context.Context) string {
	id := t.request.WorkflowID()
	page := t.page(id)
	if page == "" || !strings.ContainsAny(id, `"\`) {
		return page
	}
	// The workflow starts just after its admission.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	backoff := pace.Backoff{Longest: 100 * time.Millisecond}
	for backoff.Sleep(ctx) == nil {
		if progress, err := t.service.Temporal.Describe(ctx, id); err == nil && progress.RunID != "" {
			return page + "/" + progress.RunID + "/history"
		}
	}
	return t.entityPage()
}
