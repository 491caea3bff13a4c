package starter

import (
	"context"
	"encoding/json"
	"net/url"
	"sync"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

// relay passes one request's progress on to an observer, each piece once however often the worker
// sends it. It also fetches the output that a step names: that of setup, or a turn's events.
type relay struct {
	client   *Client
	op       operation
	observer Observer
	cancelOn <-chan struct{}
	// ctx lasts as long as the call, which giveUp ends.
	ctx    context.Context
	giveUp context.CancelCauseFunc
	tasks  sync.WaitGroup

	// These belong to the goroutine that reads the progress.
	ticket             Ticket
	isAdmitted         bool
	hasStarted         bool
	isWaitingForWorker bool
	// lastSeq has, by workflow id, the last beginning or end of a step that was passed on.
	lastSeq map[string]int64
	// current is the last news of the step that began last.
	current     api.StepNews
	setup, turn background

	// observing is held during each call of the observer, and guards lastEvent.
	observing sync.Mutex
	lastEvent sandbox.Event
}

func newRelay(ctx context.Context, c *Client, op operation, o options, giveUp context.CancelCauseFunc) *relay {
	if o.detach {
		o.cancelOn = nil
	}
	return &relay{
		client:   c,
		op:       op,
		observer: o.observer,
		cancelOn: o.cancelOn,
		ctx:      ctx,
		giveUp:   giveUp,
		ticket:   Ticket{RequestID: o.id},
		lastSeq:  map[string]int64{},
	}
}

// stop returns once the observer will get no more calls.
func (r *relay) stop() {
	r.giveUp(nil)
	r.tasks.Wait()
}

func (r *relay) pass(progress api.Progress) {
	switch {
	case progress.Admitted != nil:
		r.admitted(Ticket(*progress.Admitted))
	case progress.Started != nil:
		r.started(Ticket(*progress.Started))
	case progress.Step != nil:
		r.step(*progress.Step)
	case progress.Attempts != nil:
		notify(r, r.observer.Attempts, progress.Attempts)
	}
}

// notify calls one of the observer's functions, if it is set.
func notify[T any](r *relay, observe func(T), news T) {
	if observe == nil {
		return
	}
	r.observing.Lock()
	defer r.observing.Unlock()
	observe(news)
}

func (r *relay) admitted(ticket Ticket) {
	if r.isAdmitted {
		// A request that was queued may have begun while the worker was away.
		if ticket != r.ticket {
			r.started(ticket)
		}
		return
	}
	r.isAdmitted = true
	r.ticket = ticket
	notify(r, r.observer.Admitted, ticket)
	r.tasks.Go(func() {
		select {
		case <-r.cancelOn:
			if err := r.cancelRequest(ticket.RequestID); err != nil {
				r.giveUp(err)
			}
		case <-r.ctx.Done():
		}
	})
}

func (r *relay) cancelRequest(id string) (err error) {
	if r.op.isTrial {
		_, err = r.client.Abort(r.ctx, r.op.subject.Sandbox, id, Detach())
	} else {
		_, err = r.client.Cancel(r.ctx, r.op.subject, id, Detach())
	}
	return err
}

func (r *relay) started(ticket Ticket) {
	if r.hasStarted {
		return
	}
	r.hasStarted = true
	r.ticket = ticket
	notify(r, r.observer.Started, ticket)
}

func (r *relay) step(news api.StepNews) {
	if news.Detail != "" {
		r.detail(news.Detail)
		return
	}
	if r.isRepeat(news) {
		return
	}
	r.lastSeq[news.WorkflowID] = news.Seq
	// Steps may overlap, and the end of an earlier one leaves the later one current.
	if !news.Ended || news.Label == r.current.Label {
		r.current = news
	}
	if news.Ended && news.SetupRun != "" {
		r.setup.finish()
	}
	if news.Ended && news.Turn != 0 && r.op.isTrial {
		r.endRunsTurn()
	}
	notify(r, r.observer.Step, Step{Label: news.Label, Ended: news.Ended, Failed: news.Failed})

	switch {
	case news.Ended:
	case news.SetupRun != "" && r.observer.Setup != nil:
		r.setup.start(r.ctx, &r.tasks, func(ctx context.Context) { r.copySetup(ctx, news.SetupRun) })
	case news.Turn != 0 && (r.op.isPrompt || r.op.isTrial) && r.observer.Event != nil && !r.turn.wasStarted():
		r.turn.start(r.ctx, &r.tasks, func(ctx context.Context) { r.copyLiveTurn(ctx, news.Turn) })
	}
}

// endRunsTurn passes on the rest of a turn of a run, and makes way for the next, which a failing check leads to.
func (r *relay) endRunsTurn() {
	r.turn.finish()
	r.turn = background{}
	r.lastEvent = sandbox.Event{}
}

// isRepeat reports whether an earlier connection had the news. The wait in a queue has the seq 0.
func (r *relay) isRepeat(news api.StepNews) bool {
	last, hadNews := r.lastSeq[news.WorkflowID]
	return hadNews && news.Seq <= last
}

// detail says how far the current step has come, unless the observer has that step's own output.
func (r *relay) detail(detail string) {
	step := r.current
	hasOutput := step.Turn != 0 || (step.SetupRun != "" && r.observer.Setup != nil)
	if step.Label == "" || step.Ended || hasOutput || step.Detail == detail {
		return
	}
	r.current.Detail = detail
	notify(r, r.observer.Step, Step{Label: step.Label, Detail: detail})
}

// waitingForWorker is the label of a step of the client's own, which lasts as long as an outage.
const waitingForWorker = "Waiting for the worker"

// workerAway says why nothing happens. During a turn it does not, since that would break into the reply.
func (r *relay) workerAway() {
	if r.isWaitingForWorker || r.turn.wasStarted() {
		return
	}
	r.isWaitingForWorker = true
	notify(r, r.observer.Step, Step{Label: waitingForWorker})
}

func (r *relay) workerHeard() {
	if r.isWaitingForWorker {
		r.isWaitingForWorker = false
		notify(r, r.observer.Step, Step{Label: waitingForWorker, Ended: true})
	}
}

// copySetup copies the output of a run of setup, and picks up where it was after a worker has restarted.
func (r *relay) copySetup(ctx context.Context, run string) {
	path := api.SandboxPath(r.op.subject.Sandbox) + "/setup-log"
	out := &setupWriter{relay: r}
	for {
		out.received = 0
		if r.client.download(ctx, out, path, url.Values{"run": {run}}) == nil {
			return
		}
		if pace.Sleep(ctx, 200*time.Millisecond) != nil {
			return
		}
	}
}

// setupWriter gives the observer the bytes that it has not had.
type setupWriter struct {
	relay *relay
	// received counts the bytes of this download, and passedOn those of all that the observer has had.
	received, passedOn int
}

func (w *setupWriter) Write(p []byte) (int, error) {
	known := min(len(p), w.passedOn-w.received)
	w.received += len(p)
	w.passedOn += len(p) - known

	w.relay.observing.Lock()
	defer w.relay.observing.Unlock()
	// An observer's failure is its own.
	_, _ = w.relay.observer.Setup.Write(p[known:])
	return len(p), nil
}

// copyTurn passes on a turn's events, from the last that the observer has had.
func (r *relay) copyTurn(ctx context.Context, turn int) error {
	if r.lastEvent.Kind == sandbox.EventEnd {
		return nil
	}
	return r.client.eventsAfter(ctx, r.op.subject, turn, r.lastEvent.Seq, func(event sandbox.Event) error {
		r.observing.Lock()
		defer r.observing.Unlock()
		r.lastEvent = event
		r.observer.Event(event)
		return nil
	})
}

// copyLiveTurn waits for a worker for as long as the turn lasts.
func (r *relay) copyLiveTurn(ctx context.Context, turn int) {
	for ctx.Err() == nil {
		if err := r.copyTurn(ctx, turn); sandbox.CodeOf(err) != sandbox.CodeUnavailable {
			return
		}
	}
}

// finish passes on the events that had not arrived when a prompt's turn was recorded.
func (r *relay) finish(end api.End) error {
	if !r.op.isPrompt || r.observer.Event == nil {
		return nil
	}
	var answer struct {
		Turn int `json:"turn"`
	}
	if err := json.Unmarshal(end.Answer, &answer); err != nil || answer.Turn == 0 {
		return err
	}
	r.turn.stop()
	return r.copyTurn(r.ctx, answer.Turn)
}

// background is output that a goroutine is copying.
type background struct {
	cancel context.CancelFunc
	done   chan struct{}
}

func (b *background) wasStarted() bool { return b.done != nil }

// start stops an earlier copy first.
func (b *background) start(ctx context.Context, tasks *sync.WaitGroup, copyOutput func(context.Context)) {
	b.stop()
	ctx, b.cancel = context.WithCancel(ctx)
	done := make(chan struct{})
	b.done = done
	tasks.Go(func() {
		defer close(done)
		copyOutput(ctx)
	})
}

// finish gives a copy whose source has ended a moment to catch up.
func (b *background) finish() {
	if !b.wasStarted() {
		return
	}
	select {
	case <-b.done:
	case <-time.After(time.Second):
	}
	b.stop()
}

func (b *background) stop() {
	if b.wasStarted() {
		b.cancel()
		<-b.done
	}
}
