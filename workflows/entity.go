package workflows

import (
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/ops"
	"github.com/respawn/respawn/internal/store"
	"github.com/respawn/respawn/internal/wire"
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
		if e.quiet() && len(e.Queue) == 0 && !timed {
			return nil
		}
		if err := workflow.Await(ctx, events.HasPending); err != nil {
			return err
		}
	}
}

type entity struct {
	EntityInput
	ctx     workflow.Context
	runner  runner
	running []*job
	// errands counts what the entity does beside its children, and must see through before it ends.
	errands int
	updates int
	news    workflow.Channel
	timer   timer
}

// job is a request from its admission to its end.
type job struct {
	wire.Input
	Seq int `json:"seq"`
	// Urgent puts a job ahead of all that are not.
	Urgent bool `json:"urgent,omitempty"`

	startedAt time.Time
	child     workflow.ChildWorkflowFuture
	cancel    workflow.CancelFunc
	// resume is what a turn waits for while its sandbox is not running.
	resume  *job
	done    bool
	outcome Outcome
	failure *sandbox.Error
}

// underWay reports whether the job is a turn that may be using the sandbox.
func (j *job) underWay() bool {
	return j.Op.Lane() == wire.TurnLane && (j.resume == nil || j.resume.done)
}

// blocks reports whether a job has to wait while this one runs.
func (j *job) blocks(next *job) bool {
	lane, sameThread := j.Op.Lane(), j.Ref().Name() == next.Ref().Name() && j.Op != wire.Summarize && next.Op != wire.Summarize
	switch {
	case next.Withdrawn != "" || j.Withdrawn != "" || next.Op == wire.Cancel:
		return false
	case next.Op == wire.Remove:
		return j.Op == wire.Remove
	case next.Op == wire.Steer:
		return j.Op == wire.Remove || (j.Op == wire.Steer && sameThread)
	case next.Op.Lane() == wire.TurnLane && lane != wire.LifecycleLane:
		return sameThread
	}
	return lane == wire.LifecycleLane
}

func (e *entity) jobs() []*job { return slices.Concat(e.running, e.Queue) }

func (e *entity) has(match func(*job) bool) bool { return slices.ContainsFunc(e.jobs(), match) }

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
	case e.has(func(j *job) bool { return j.ID == request.ID }) || request.Op == wire.Remove || request.Op == wire.Cancel:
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

func (e *entity) submit(_ workflow.Context, request wire.Request) error {
	e.updates++
	if e.has(func(j *job) bool { return j.ID == request.ID }) {
		return nil
	}
	// A prompt that would wait behind a frozen turn thaws it.
	paused := e.Clock.Watch.State == sandbox.Paused || e.has(func(j *job) bool { return j.Op == wire.Pause })
	if (request.Op == wire.Turn || request.Op == wire.Steer) && paused && slices.ContainsFunc(e.running, (*job).underWay) {
		e.enqueueOwn(wire.Request{Op: wire.Resume}, false)
	}
	e.enqueue(request, false)
	return nil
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

func (e *entity) childOptions(id, summary string, onClose enums.ParentClosePolicy) workflow.ChildWorkflowOptions {
	return workflow.ChildWorkflowOptions{
		WorkflowID: id, WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE, ParentClosePolicy: onClose,
		WaitForCancellation: true, StaticSummary: summary, TypedSearchAttributes: temporal.NewSearchAttributes(ops.SandboxKey.ValueSet(e.Name)),
	}
}

func (e *entity) start(j *job) {
	for _, other := range slices.Backward(e.running) {
		if other.underWay() {
			j.LiveSince = other.startedAt
		}
	}
	ctx, cancel := workflow.WithCancel(workflow.WithChildOptions(e.ctx, e.childOptions(j.WorkflowID(), summaryOf(j.Request), enums.PARENT_CLOSE_POLICY_REQUEST_CANCEL)))
	j.startedAt, j.cancel, j.child = workflow.Now(ctx), cancel, workflow.ExecuteChildWorkflow(ctx, string(j.Op), j.Input)
	e.running = append(e.running, j)
	workflow.Go(e.ctx, func(ctx workflow.Context) { e.finish(j, j.child.Get(ctx, &j.outcome)) })
}

func summaryOf(request wire.Request) string {
	switch {
	case request.Prompt.Preview != "":
		return request.Ref().String() + ": `" + strings.ReplaceAll(request.Prompt.Preview, "`", "'") + "`" // the UI renders Markdown
	case request.Conversation != "":
		return request.Ref().String()
	case request.IfIdleFor > time.Microsecond:
		return request.Sandbox + ", if idle for " + sandbox.Duration(request.IfIdleFor).String()
	}
	return request.Sandbox
}

// finish does what an operation's end calls for. A request that had been run before calls for nothing.
func (e *entity) finish(j *job, err error) {
	j.done, e.running = true, slices.DeleteFunc(e.running, func(r *job) bool { return r == j })
	defer e.changed()
	if temporal.IsWorkflowExecutionAlreadyStartedError(err) || j.Withdrawn != "" {
		return
	}
	if err != nil {
		j.failure = wire.Cause(err)
	}
	switch lane := j.Op.Lane(); {
	case temporal.IsTerminatedError(err) && lane == wire.LifecycleLane:
		e.enqueueOwn(wire.Request{Op: wire.Repair}, true)
	case temporal.IsTerminatedError(err) && lane == wire.TurnLane && j.Op != wire.Summarize:
		e.enqueueOwn(wire.Request{Op: wire.RepairTurn, Conversation: j.Conversation}, true)
	case j.outcome.Next != "":
		e.enqueue(wire.Request{ID: j.outcome.Next, Op: wire.Turn, Sandbox: e.Name, Conversation: j.Conversation, Prompt: j.Prompt}, true)
	case j.outcome.Purge != nil:
		e.purge(j.WorkflowID()+"+purge", *j.outcome.Purge)
	}
	e.Clock.observe(j, workflow.Now(e.ctx))
}

// purge starts a child that may outlive the entity.
func (e *entity) purge(id string, old store.Placement) {
	e.errand(func(ctx workflow.Context) {
		ctx = workflow.WithChildOptions(ctx, e.childOptions(id, old.Container, enums.PARENT_CLOSE_POLICY_ABANDON))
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
	return len(specs) <= maxCarried && (info.GetContinueAsNewSuggested() || info.GetCurrentHistoryLength() > renewAtEvents)
}

// held reports whether a job waits for the next run. Those that help running ones to end do not.
func (e *entity) held(j *job) bool {
	info := workflow.GetInfo(e.ctx)
	nearLimit := info.GetCurrentHistoryLength() > holdAtEvents || info.GetCurrentHistorySize() > holdAtBytes || e.updates > holdAtUpdates
	return nearLimit && e.historyLong() && j.Op != wire.Remove && j.Op != wire.Cancel && j.Op != wire.Resume && j.Withdrawn == ""
}
