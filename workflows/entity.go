package workflows

import (
	"slices"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// EntityInput is a sandbox's name and, after continue-as-new, all that the last run knew.
type EntityInput struct {
	wire.Entity
	Queue    []*job `json:"queue,omitempty"`
	Admitted int    `json:"admitted,omitempty"`
	Clock    clock  `json:"clock,omitzero"`
}

// Sandbox is the entity of one sandbox. It admits requests, runs each as a child workflow when its
// lane is free, and keeps the idle timers. It completes when nothing is running, queued or timed.
func Sandbox(ctx workflow.Context, in EntityInput) error {
	e := &entity{EntityInput: in, ctx: ctx, runner: newRunner(ctx), news: workflow.NewBufferedChannel(ctx, 1)}
	e.runner.stepLog = nil // the entity has details of its own
	if err := workflow.SetQueryHandler(ctx, wire.AgendaQuery, func() (wire.Agenda, error) { return e.agenda(), nil }); err != nil {
		return err
	}
	if err := workflow.SetUpdateHandlerWithOptions(ctx, wire.SubmitUpdate, e.submit, workflow.UpdateHandlerOptions{Validator: e.admit}); err != nil {
		return err
	}
	events := workflow.NewSelector(ctx).
		AddReceive(workflow.GetSignalChannel(ctx, wire.AskSignal), e.onAsk).
		AddReceive(workflow.GetSignalChannel(ctx, wire.GlanceSignal), e.onNudge).
		AddReceive(e.news, func(c workflow.ReceiveChannel, _ bool) { c.Receive(ctx, nil) })
	for {
		for events.HasPending() {
			events.Select(ctx)
		}
		if e.quiet() && e.historyLong() {
			return workflow.NewContinueAsNewError(ctx, wire.EntityWorkflow, e.EntityInput)
		}
		timed := e.keepTime()
		e.dispatch()
		e.makeWay()
		workflow.SetCurrentDetails(ctx, e.describe())
		if e.quiet() && len(e.Queue) == 0 && !timed {
			return nil
		}
		if err := workflow.Await(e.ctx, events.HasPending); err != nil {
			if !sinceRelease2(ctx) {
				return err
			}
			e.outliveCancellation()
		}
	}
}

// outliveCancellation keeps the queue and the timers of an entity that was cancelled, which cancels
// only what it was running. It continues as new when it can, so that it can be cancelled again.
func (e *entity) outliveCancellation() {
	e.ctx, _ = workflow.NewDisconnectedContext(e.ctx)
	e.cancelled, e.timer = true, timer{}
}

type entity struct {
	EntityInput
	ctx     workflow.Context
	runner  runner
	running []*job
	// errands counts what the entity does beside its children, and must see through before it ends.
	errands   int
	updates   int
	news      workflow.Channel
	timer     timer
	cancelled bool
}

func (e *entity) jobs() []*job { return slices.Concat(e.running, e.Queue) }

func (e *entity) has(match func(*job) bool) bool { return slices.ContainsFunc(e.jobs(), match) }

// find returns the first job that matches, or nil.
func (e *entity) find(match func(*job) bool) *job {
	jobs := e.jobs()
	if at := slices.IndexFunc(jobs, match); at >= 0 {
		return jobs[at]
	}
	return nil
}

// operation returns the lifecycle operation that is running, or nil.
func (e *entity) operation() *job {
	return e.find(func(j *job) bool { return j.child != nil && j.Op.Lane() == wire.LifecycleLane && j.Withdrawn == "" })
}

func (e *entity) agenda() (agenda wire.Agenda) {
	if j := e.operation(); j != nil {
		agenda.Operation = new(j.name())
	}
	for _, j := range e.Queue {
		agenda.Queue = append(agenda.Queue, j.name())
	}
	if !e.has(func(j *job) bool { return !j.periodic() }) {
		agenda.NextIdle = e.Clock.nextIdle()
	}
	return agenda
}

func (e *entity) quiet() bool {
	return len(e.running) == 0 && e.errands == 0 && workflow.AllHandlersFinished(e.ctx)
}

func (e *entity) changed() { e.news.SendAsync(nil) }

// errand runs f beside the main loop.
func (e *entity) errand(f func(workflow.Context)) {
	e.errands++
	workflow.Go(e.ctx, func(ctx workflow.Context) {
		f(ctx)
		e.errands--
		e.changed()
	})
}

// admit refuses a request before it is written to the history.
func (e *entity) admit(request wire.Request) error {
	known := slices.ContainsFunc(operations, func(o operationByName) bool { return o.op == request.Op })
	err := request.Validate()
	switch {
	case err != nil:
	case !known || request.Sandbox != e.Name:
		err = sandbox.CodeInvalid.Errorf("sandbox %q has no operation %.40q", e.Name, request.Op)
	case e.has(func(j *job) bool { return j.ID == request.ID && j.Digest() != request.Digest() }):
		err = request.ErrReused()
	case e.has(func(j *job) bool { return j.ID == request.ID }) || endsOthers(request.Op):
	case request.Try && len(e.jobs()) > 0:
		err = sandbox.CodeConflict.Errorf("sandbox %q is busy", e.Name)
	case len(e.Queue) >= sandbox.MaxWaitingRequests:
		err = sandbox.CodeCapacity.Errorf("sandbox %q has the limit of %d requests waiting; try again later", e.Name, sandbox.MaxWaitingRequests)
	}
	if err != nil {
		return wire.Final(err)
	}
	return nil
}

func (e *entity) submit(_ workflow.Context, request wire.Request) (wire.Admission, error) {
	e.updates++
	if known := e.find(func(j *job) bool { return j.ID == request.ID }); known != nil {
		return wire.Admission{Queued: known.child == nil}, nil
	}
	// A prompt that would wait behind a frozen turn thaws it.
	paused := e.Clock.Watch.State == sandbox.Paused || e.has(func(j *job) bool { return j.Op == wire.Pause })
	if (request.Op == wire.Turn || request.Op == wire.Steer) && paused && slices.ContainsFunc(e.running, (*job).underWay) {
		e.enqueueOwn(wire.Request{Op: wire.Resume}, false)
	}
	admitted := e.enqueue(request, false)
	return wire.Admission{Queued: e.has(func(j *job) bool { return j != admitted && j.blocks(admitted) })}, nil
}

func (e *entity) enqueue(request wire.Request, urgent bool) *job {
	e.Admitted++
	j, at := &job{Input: wire.Input{Request: request}, Seq: e.Admitted, Urgent: urgent}, len(e.Queue)
	if first := slices.IndexFunc(e.Queue, func(q *job) bool { return !q.Urgent }); urgent && first >= 0 {
		at = first
	}
	e.Queue = slices.Insert(e.Queue, at, j)
	e.changed()
	return j
}

// dispatch starts every job whose lane is free, in order.
func (e *entity) dispatch() {
	var waiting []*job
	for _, j := range e.Queue {
		if e.held(j) || slices.ContainsFunc(e.running, func(r *job) bool { return r.blocks(j) }) {
			waiting = append(waiting, j)
		} else {
			e.start(j)
		}
	}
	e.Queue = waiting
}

// makeWay cancels periodic work that is all that keeps another job from starting.
func (e *entity) makeWay() {
	upkeep := e.operation()
	if upkeep == nil || !upkeep.periodic() || upkeep.displaced {
		return
	}
	couldStart := func(next *job) bool {
		blocked := slices.ContainsFunc(e.running, func(j *job) bool { return j != upkeep && j.blocks(next) })
		return !next.periodic() && !blocked && !e.held(next)
	}
	if slices.ContainsFunc(e.Queue, couldStart) && sinceRelease2(e.ctx) {
		upkeep.displaced = true
		upkeep.cancel()
	}
}

func (e *entity) childOptions(ctx workflow.Context, id, summary string, onClose enums.ParentClosePolicy) workflow.ChildWorkflowOptions {
	if short := wire.Shorten(id); short != id && sinceRelease2(ctx) {
		id = short
	}
	return workflow.ChildWorkflowOptions{
		WorkflowID: id, WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE, ParentClosePolicy: onClose,
		WaitForCancellation: true, StaticSummary: summary, TypedSearchAttributes: temporal.NewSearchAttributes(wire.SandboxKey.ValueSet(e.Name)),
	}
}

func (e *entity) start(j *job) {
	for _, other := range slices.Backward(e.running) {
		if other.underWay() {
			j.LiveSince = other.startedAt
		}
	}
	options := e.childOptions(e.ctx, j.FullWorkflowID(), summaryOf(j.Request), enums.PARENT_CLOSE_POLICY_REQUEST_CANCEL)
	options.StaticDetails = detailsOf(j.Request)
	ctx, cancel := workflow.WithCancel(workflow.WithChildOptions(e.ctx, options))
	j.startedAt, j.cancel, j.child = workflow.Now(ctx), cancel, workflow.ExecuteChildWorkflow(ctx, string(j.Op), j.Input)
	e.running = append(e.running, j)
	workflow.Go(e.ctx, func(ctx workflow.Context) { e.finish(j, j.child.Get(ctx, &j.outcome)) })
}

// finish does what an operation's end calls for. A request that had been run before calls for nothing.
func (e *entity) finish(j *job, err error) {
	j.done, e.running = true, slices.DeleteFunc(e.running, func(r *job) bool { return r == j })
	defer e.changed()
	if temporal.IsWorkflowExecutionAlreadyStartedError(err) {
		return
	}
	if err != nil {
		j.failure = wire.Cause(err)
	}
	if j.Withdrawn != "" {
		return
	}
	switch lane := j.Op.Lane(); {
	case temporal.IsTerminatedError(err) && lane == wire.LifecycleLane:
		e.enqueueOwn(wire.Request{Op: wire.Repair}, true)
	case temporal.IsTerminatedError(err) && lane == wire.TurnLane && j.Op != wire.Summarize:
		e.enqueueOwn(wire.Request{Op: wire.RepairTurn, Conversation: j.Conversation}, true)
	case j.outcome.Next != "":
		e.enqueue(wire.Request{ID: j.outcome.Next, Op: wire.Turn, Sandbox: e.Name, Conversation: j.Conversation, Prompt: j.Prompt}, true)
	case j.outcome.Purge != nil:
		e.purge(j.FullWorkflowID()+"+purge", *j.outcome.Purge)
	}
	e.Clock.observe(j, workflow.Now(e.ctx))
}

// purge starts a child that may outlive the entity.
func (e *entity) purge(id string, old records.Placement) {
	e.errand(func(ctx workflow.Context) {
		ctx = workflow.WithChildOptions(ctx, e.childOptions(ctx, id, old.Container, enums.PARENT_CLOSE_POLICY_ABANDON))
		_ = workflow.ExecuteChildWorkflow(ctx, Purge, old).GetChildWorkflowExecution().Get(ctx, nil) // else the sweep removes it
	})
}

// Bounds on one run. The first keeps replay cheap; the others are short of Temporal's limits.
const (
	renewAtEvents = 1_000
	holdAtEvents  = 40_000
	holdAtBytes   = 35 << 20
	holdAtUpdates = 1_700
	// maxCarried is how many specs fit in the input of the next run.
	maxCarried = 16
)

func (e *entity) historyLong() bool {
	info := workflow.GetInfo(e.ctx)
	specs := slices.DeleteFunc(slices.Clone(e.Queue), func(j *job) bool { return j.Change == nil })
	return len(specs) <= maxCarried && (e.cancelled || info.GetContinueAsNewSuggested() || info.GetCurrentHistoryLength() > renewAtEvents)
}

// held reports whether a job waits for the next run. Those that help running ones to end do not.
func (e *entity) held(j *job) bool {
	info := workflow.GetInfo(e.ctx)
	nearLimit := info.GetCurrentHistoryLength() > holdAtEvents || info.GetCurrentHistorySize() > holdAtBytes || e.updates > holdAtUpdates
	return nearLimit && e.historyLong() && !endsOthers(j.Op) && j.Op != wire.Resume && j.Withdrawn == ""
}
