package starter

import (
	"context"
	"errors"
	"net/url"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"

	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// run submits a request and, unless detached, follows it to its result.
func (c *Client) run(ctx context.Context, request wire.Request, o options) (ticket Ticket, result wire.Result, err error) {
	request.ID = o.id
	if err := request.Validate(); err != nil {
		return ticket, result, err
	}
	temporal, info, err := c.connect(ctx)
	if err != nil {
		return ticket, result, err
	}
	ticket = Ticket{RequestID: request.ID, WorkflowID: request.WorkflowID()}
	pages := links{temporal, info, request}
	ctx, giveUp := context.WithCancelCause(ctx)
	f := &following{client: c, temporal: temporal, request: request, observer: o.observer, ctx: ctx}
	defer f.tasks.Wait()
	defer giveUp(nil)
	unreachable := func(cause error) error {
		return sandbox.CodeUnavailable.Errorf("Temporal at %s cannot be reached (%v); %s\nThe request may still run. To wait for it, repeat the command with --request-id %s",
			info.TemporalAddress, cause, startIt, request.ID)
	}
	f.tasks.Go(func() {
		if err := f.keepWatch(); err != nil {
			giveUp(unreachable(err))
		}
	})

	admission, err := f.submit()
	if err != nil {
		if sandbox.CodeOf(err) == "" && !errors.Is(err, ctx.Err()) {
			err = unreachable(err)
		}
		return ticket, result, err
	}
	if admission.Queued {
		ticket.WorkflowURL = pages.queued()
		f.onStart = func() Ticket { return Ticket{ticket.RequestID, ticket.WorkflowID, pages.started(ctx)} }
	} else {
		ticket.WorkflowURL = pages.started(ctx)
	}
	if o.observer.Admitted != nil {
		o.observer.Admitted(ticket)
	}
	if o.detach {
		return ticket, result, nil
	}
	f.tasks.Go(func() {
		select {
		case <-o.cancelOn:
			if _, err := c.Cancel(ctx, request.Ref(), request.ID, Detach()); err != nil {
				giveUp(err)
			}
		case <-ctx.Done():
		}
	})
	result, err = temporal.Follow(ctx, request, f.note)
	if admission.Queued && ctx.Err() == nil {
		ticket.WorkflowURL = pages.started(ctx)
	}
	if err == nil && request.Op == wire.Turn {
		err = f.finishTurn(result.Turn)
	}
	return ticket, result, err
}

// following passes one request's progress on to an observer.
type following struct {
	client   *Client
	temporal dispatch.Client
	request  wire.Request
	observer Observer
	ctx      context.Context
	tasks    sync.WaitGroup

	mu sync.Mutex
	// onStart is set while the request is queued, and gives its ticket once it has begun.
	onStart func() Ticket
	current dispatch.Event
	detail  string
	// setup and turn are the streams being copied.
	setup, turn stream
	lastEvent   sandbox.Event
}

// submit waits for a worker to admit the request, through a restart of Temporal too.
func (f *following) submit() (wire.Admission, error) {
	ctx, cancel := context.WithTimeout(f.ctx, max(f.client.config.Patience, time.Minute))
	defer cancel()
	for {
		admission, err := f.temporal.Submit(ctx, f.request)
		if _, denied := errors.AsType[*serviceerror.PermissionDenied](err); denied {
			return admission, sandbox.CodeDenied.Errorf("Temporal refused the login: check RESPAWN_TOKEN, or TEMPORAL_API_KEY")
		}
		if err == nil || sandbox.CodeOf(err) != "" {
			return admission, err
		}
		if pace.Sleep(ctx, 200*time.Millisecond) != nil {
			return admission, errors.Join(context.Cause(f.ctx), ignoreIf(f.ctx.Err() != nil, err))
		}
	}
}

func ignoreIf(condition bool, err error) error {
	if condition {
		return nil
	}
	return err
}

// keepWatch reports what a slow step is doing. It fails once Temporal has been silent too long.
func (f *following) keepWatch() error {
	for heard := time.Now(); pace.Sleep(f.ctx, 500*time.Millisecond) == nil; {
		f.mu.Lock()
		current := f.current
		f.mu.Unlock()
		err := f.temporal.Ping(f.ctx)
		switch {
		case err == nil:
			heard = time.Now()
			showsOutput := current.Step.Turn != 0 || (current.Step.SetupRun != "" && f.observer.Setup != nil)
			if !showsOutput && current.WorkflowID != "" && f.observer.Step != nil {
				f.describe(current)
			}
		case time.Since(heard) > f.client.config.Patience-time.Second:
			return ignoreIf(f.ctx.Err() != nil, err)
		}
	}
	return nil
}

func (f *following) describe(current dispatch.Event) {
	ctx, cancel := context.WithTimeout(f.ctx, time.Second)
	defer cancel()
	progress, _ := f.temporal.Describe(ctx, current.WorkflowID) // a detail can wait
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current == current && !current.Ended && progress.Detail != "" && progress.Detail != f.detail {
		f.detail = progress.Detail
		f.observer.Step(Step{Label: current.Step.Label, Detail: f.detail})
	}
}

func (f *following) note(event dispatch.Event) {
	step := event.Step
	if event.Ended && step.SetupRun != "" {
		f.setup.finish()
	}
	f.mu.Lock()
	if f.onStart != nil && step != dispatch.Queued && f.observer.Started != nil {
		f.observer.Started(f.onStart())
		f.onStart = nil
	}
	if repeated := f.current == event; !repeated && f.observer.Step != nil {
		f.observer.Step(Step{Label: step.Label, Ended: event.Ended, Failed: event.Failed})
	}
	if !event.Ended || f.current.Step == step { // steps may overlap
		f.current, f.detail = event, ""
	}
	f.mu.Unlock()
	switch {
	case event.Ended:
	case step.SetupRun != "" && f.observer.Setup != nil:
		f.setup.start(f.ctx, &f.tasks, func(ctx context.Context) { f.copySetup(ctx, step.SetupRun) })
	case step.Turn != 0 && f.observer.Event != nil && f.turn.done == nil && f.request.Op == wire.Turn:
		f.turn.start(f.ctx, &f.tasks, func(ctx context.Context) { f.copyLiveTurn(ctx, step.Turn) })
	}
}

// copySetup picks up where it was after a worker has restarted.
func (f *following) copySetup(ctx context.Context, run string) {
	for out := (&resumed{following: f}); ; out.seen = 0 {
		if f.client.download(ctx, out, sandboxPath(f.request.Sandbox)+"/setup-log", url.Values{"run": {run}}) == nil || pace.Sleep(ctx, 200*time.Millisecond) != nil {
			return
		}
	}
}

// resumed writes to the observer the bytes that it has not had.
type resumed struct {
	*following
	seen, written int
}

func (r *resumed) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fresh := p[min(len(p), max(r.written-r.seen, 0)):]
	r.seen, r.written = r.seen+len(p), r.written+len(fresh)
	_, _ = r.observer.Setup.Write(fresh) // an observer's failure is its own
	return len(p), nil
}

// copyTurn passes on a turn's events, from the last that the observer has had.
func (f *following) copyTurn(ctx context.Context, turn int) error {
	if f.lastEvent.Kind == sandbox.EventEnd {
		return nil
	}
	return f.client.eventsAfter(ctx, f.request.Ref(), turn, f.lastEvent.Seq, func(event sandbox.Event) error {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.lastEvent = event
		f.observer.Event(event)
		return nil
	})
}

// copyLiveTurn waits for a worker for as long as the turn lasts.
func (f *following) copyLiveTurn(ctx context.Context, turn int) {
	for sandbox.CodeOf(f.copyTurn(ctx, turn)) == sandbox.CodeUnavailable && ctx.Err() == nil {
		continue
	}
}

// finishTurn passes on the events that the stream had not got to when the turn was recorded.
func (f *following) finishTurn(turn int) error {
	if f.observer.Event == nil {
		return nil
	}
	f.turn.stop()
	return f.copyTurn(f.ctx, turn)
}

// stream is output that is being copied in the background.
type stream struct {
	cancel context.CancelFunc
	done   chan struct{}
}

func (s *stream) start(ctx context.Context, tasks *sync.WaitGroup, run func(context.Context)) {
	s.stop()
	ctx, s.cancel = context.WithCancel(ctx)
	done := make(chan struct{})
	s.done = done
	tasks.Go(func() {
		defer close(done)
		run(ctx)
	})
}

// finish gives a stream whose source has ended a moment to catch up.
func (s *stream) finish() {
	if s.done != nil {
		select {
		case <-s.done:
		case <-time.After(time.Second):
		}
	}
	s.stop()
}

func (s *stream) stop() {
	if s.done != nil {
		s.cancel()
		<-s.done
	}
}
