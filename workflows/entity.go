package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/wire"
)

// EntityInput is a sandbox's name and, after continue-as-new, all that the last run knew.
type EntityInput struct {
	wire.Entity
	// Queue has the jobs that have not started, in the order in which they will.
	Queue []*job `json:"queue,omitempty"`
	// Admitted counts the jobs that were ever queued.
	Admitted int `json:"admitted,omitempty"`
	// Clock has the deadlines from which the timer is set.
	Clock deadlines `json:"clock,omitzero"`
}

// Sandbox is the entity of one sandbox. It admits requests, runs each as a child workflow when its
// lane is free, and keeps the idle timers. It completes when nothing is running, queued or timed.
func Sandbox(ctx workflow.Context, in EntityInput) error {
	e := newEntity(ctx, in)
	if err := e.setHandlers(); err != nil {
		return err
	}
	events := workflow.NewSelector(ctx).
		AddReceive(workflow.GetSignalChannel(ctx, wire.AskSignal), e.onAsk).
		AddReceive(workflow.GetSignalChannel(ctx, wire.RereadSignal), e.onRereadSignal).
		AddReceive(e.changes, func(changes workflow.ReceiveChannel, _ bool) { changes.Receive(ctx, nil) })

	// An event only changes the entity's state. What to do next is decided here, from that state.
	for {
		for events.HasPending() {
			events.Select(ctx)
		}
		if e.nothingInFlight() && e.shouldContinueAsNew() {
			return workflow.NewContinueAsNewError(ctx, wire.EntityWorkflow, e.EntityInput)
		}
		hasTimedWork := e.scheduleTimedWork()
		e.startReadyJobs()
		e.preemptUpkeep()
		workflow.SetCurrentDetails(ctx, e.details())
		if e.nothingInFlight() && len(e.Queue) == 0 && !hasTimedWork {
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

// entity is the state of one run of [Sandbox].
type entity struct {
	EntityInput
	ctx    workflow.Context
	runner runner
	// changes makes the main loop look at the state again; see [entity.notifyChanged].
	changes workflow.Channel

	running []*job
	// backgroundTasks counts what the entity does beside its children, and must finish before it ends.
	backgroundTasks int
	// updateCount counts this run's updates, of which Temporal allows only so many.
	updateCount  int
	wasCancelled bool

	timer timer
	// readingRecord says that a background task is reading the sandbox's record.
	readingRecord bool
}

func newEntity(ctx workflow.Context, in EntityInput) *entity {
	e := &entity{EntityInput: in, ctx: ctx, runner: newRunner(ctx), changes: workflow.NewBufferedChannel(ctx, 1)}
	// The log of steps would overwrite the entity's own details.
	e.runner.stepLog = nil
	return e
}

func (e *entity) setHandlers() error {
	agenda := func() (wire.Agenda, error) { return e.agenda(), nil }
	if err := workflow.SetQueryHandler(e.ctx, wire.AgendaQuery, agenda); err != nil {
		return err
	}
	options := workflow.UpdateHandlerOptions{Validator: e.validateSubmit}
	return workflow.SetUpdateHandlerWithOptions(e.ctx, wire.SubmitUpdate, e.submit, options)
}

// outliveCancellation keeps the queue and the deadlines of an entity that was cancelled, which cancels
// only what it was running. It continues as new when it can, so that it can be cancelled again.
func (e *entity) outliveCancellation() {
	e.ctx, _ = workflow.NewDisconnectedContext(e.ctx)
	e.wasCancelled = true
	// The timer was cancelled too, so the main loop must set another.
	e.timer = timer{}
}

func (e *entity) notifyChanged() { e.changes.SendAsync(nil) }

// inBackground runs a task beside the main loop.
func (e *entity) inBackground(task func(workflow.Context)) {
	e.backgroundTasks++
	workflow.Go(e.ctx, func(ctx workflow.Context) {
		task(ctx)
		e.backgroundTasks--
		e.notifyChanged()
	})
}

// nothingInFlight reports whether the run could end without cutting anything short.
func (e *entity) nothingInFlight() bool {
	return len(e.running) == 0 && e.backgroundTasks == 0 && workflow.AllHandlersFinished(e.ctx)
}

// jobs returns those that are running, and then those that are queued.
func (e *entity) jobs() []*job { return slices.Concat(e.running, e.Queue) }

func (e *entity) hasJob(match func(*job) bool) bool { return slices.ContainsFunc(e.jobs(), match) }

// findJob returns the first job that matches, or nil.
func (e *entity) findJob(match func(*job) bool) *job {
	for _, j := range e.jobs() {
		if match(j) {
			return j
		}
	}
	return nil
}

// runningLifecycleJob returns the lifecycle operation that is running, or nil.
func (e *entity) runningLifecycleJob() *job {
	return e.findJob(func(j *job) bool { return j.isStarted() && j.isLifecycle() && !j.isWithdrawn() })
}

func (e *entity) hasLiveTurn() bool { return slices.ContainsFunc(e.running, (*job).isLiveTurn) }

func (e *entity) agenda() wire.Agenda {
	var agenda wire.Agenda
	if j := e.runningLifecycleJob(); j != nil {
		agenda.Operation = new(j.listing())
	}
	for _, j := range e.Queue {
		agenda.Queue = append(agenda.Queue, j.listing())
	}
	for _, j := range e.jobs() {
		if j.leadsToTurn() {
			agenda.Working = append(agenda.Working, j.conversationName())
		}
		if j.Op == wire.Turn && !j.isWithdrawn() {
			prompt := wire.AdmittedPrompt{Conversation: j.conversationName(), RequestID: j.ID}
			agenda.Prompts = append(agenda.Prompts, prompt)
		}
	}
	inUse := e.hasJob(func(j *job) bool { return !j.isUpkeep() })
	if !inUse {
		agenda.NextIdle = e.Clock.nextIdle()
	}
	return agenda
}
