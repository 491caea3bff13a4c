package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// An entity starts two kinds of work by itself: the stages of the idle policy, and periodic checkpoints.
//
// Its one timer starts neither. It only wakes the main loop, which then works out from the [deadlines]
// what is due. So an idle timer that fires during a turn does nothing, since no idle stage is due while
// there is a job. The turn's end counts as use, and the timer is set again from then.

// timedRequest is work that the entity will ask for by itself.
type timedRequest struct {
	request wire.Request
	due     time.Time
}

// scheduleTimedWork queues the work that is due, or sets the timer for the work that comes next. It
// reports whether there may be any such work, in which case the entity must not complete.
func (e *entity) scheduleTimedWork() bool {
	if e.hasJob((*job).isLifecycle) {
		// That operation's outcome will bring new deadlines.
		return true
	}
	if !e.Clock.isKnown() {
		e.startReadingRecord()
		return true
	}
	next := e.nextTimedRequest()
	if next == nil {
		return false
	}
	now := workflow.Now(e.ctx)
	if next.due.After(now) {
		e.setTimer(next.due, next.request.Op)
		return true
	}
	// An idle stage that is declined takes no checkpoint, so it must not put the next one off.
	if next.request.Op == wire.Checkpoint || !sinceRelease2(e.ctx) {
		e.Clock.CheckpointedAt = now
	}
	e.enqueue(e.autoRequest(next.request))
	return true
}

// nextTimedRequest returns the idle stage or the periodic checkpoint, whichever comes first, or nil.
func (e *entity) nextTimedRequest() *timedRequest {
	checkpoint := e.Clock.nextCheckpoint()
	if len(e.jobs()) > 0 {
		// A sandbox with a job is not idle. Checkpoints go on during a turn.
		return checkpoint
	}
	stage := e.Clock.nextIdleProposal()
	if stage == nil || (checkpoint != nil && checkpoint.due.Before(stage.due)) {
		return checkpoint
	}
	return stage
}

// timer is the entity's one durable timer. Its time is zero while it is not set.
type timer struct {
	at     time.Time
	cancel workflow.CancelFunc
}

// setTimer has the main loop woken no later than a time. It leaves a timer that fires sooner alone,
// so that most requests add no timer to the history.
func (e *entity) setTimer(at time.Time, op wire.Op) {
	if !e.timer.at.IsZero() {
		if !e.timer.at.After(at) {
			return
		}
		e.timer.cancel()
	}
	timerCtx, cancel := workflow.WithCancel(e.ctx)
	e.timer = timer{at: at, cancel: cancel}
	wait := at.Sub(workflow.Now(timerCtx))
	summary := fmt.Sprintf("%s in %s, unless put off", op, sandbox.Duration(wait.Round(time.Second)))
	fired := workflow.NewTimerWithOptions(timerCtx, wait, workflow.TimerOptions{Summary: summary})

	workflow.Go(e.ctx, func(ctx workflow.Context) {
		err := fired.Get(ctx, nil)
		if err != nil || !e.timer.at.Equal(at) {
			// The timer was cancelled, or another has replaced it.
			return
		}
		e.timer.at = time.Time{}
		e.notifyChanged()
	})
}

// onRereadSignal makes the main loop read the record again.
func (e *entity) onRereadSignal(signals workflow.ReceiveChannel, _ bool) {
	signals.Receive(e.ctx, nil)
	e.Clock.forget()
}

func (e *entity) startReadingRecord() {
	if e.readingRecord {
		return
	}
	e.readingRecord = true
	version := e.Clock.version
	e.inBackground(func(ctx workflow.Context) {
		e.readRecord(ctx, version)
		e.readingRecord = false
	})
}

// readRecord sets the deadlines from the sandbox's record, and queues the repairs that it calls for.
// If it returns with the deadlines still unknown, the main loop starts it again.
func (e *entity) readRecord(ctx workflow.Context, versionAtStart int) {
	reading := e.runner.anywhere("Reading the record")
	reading.ctx = ctx
	reading.attempts = persistentAttempts
	state, err := get(reading, steps.ReadEntityState, e.Name)
	if err != nil {
		_ = workflow.Sleep(ctx, rereadAfter)
		return
	}
	if e.Clock.version != versionAtStart || e.hasJob((*job).isLifecycle) {
		// An operation has overtaken the read, so what that found may be out of date.
		return
	}
	now := workflow.Now(ctx)
	e.Clock.set(state.TimerState, now)
	if !now.Before(e.Clock.NotBefore) {
		e.enqueueRepairsFor(state)
	}
}

// enqueueRepairsFor has whatever is unfinished in the records repaired, unless a job accounts for it.
func (e *entity) enqueueRepairsFor(state steps.EntityState) {
	if state.Intent {
		e.enqueueRepair()
	}
	for _, conversation := range state.Sent {
		if !e.hasJob(func(j *job) bool { return j.isTurn() && j.conversationName() == conversation }) {
			e.enqueueTurnRepair(conversation)
		}
	}
}
