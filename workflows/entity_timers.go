package workflows

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// clock is what an entity's timers are set from.
type clock struct {
	// Watch has no state while the record has yet to be read.
	Watch steps.TimerState `json:"watch,omitzero"`
	// CheckpointedAt is when the last periodic checkpoint was asked for.
	CheckpointedAt time.Time `json:"checkpointed_at,omitzero"`
	// NotBefore holds back the entity's own requests after one has failed.
	NotBefore time.Time `json:"not_before,omitzero"`

	// version counts the news, so that a reading that news overtook is dropped.
	version  int
	glancing bool
}

const (
	retryOwnAfter = 5 * time.Minute
	// leastIdleWait keeps a sandbox with a very short idle time and a live command from being asked in a loop.
	leastIdleWait = time.Second
)

func (c *clock) set(watch steps.TimerState, now time.Time) {
	if c.Watch.ActiveAt.After(watch.ActiveAt) {
		watch.ActiveAt = c.Watch.ActiveAt
	}
	if c.Watch = watch; c.CheckpointedAt.IsZero() || !c.hasProcesses() {
		c.CheckpointedAt = now
	}
}

func (c *clock) hasProcesses() bool {
	return c.Watch.State == sandbox.Running || c.Watch.State == sandbox.Errored
}

// observe learns from an operation that has ended.
func (c *clock) observe(j *job, now time.Time) {
	switch {
	case j.Op.Lane() != wire.LifecycleLane && j.failure == nil:
		if !j.Auto {
			c.Watch.ActiveAt = now
		}
		return
	case j.outcome.Watch != nil:
		if !c.hasProcesses() {
			c.CheckpointedAt = now
		}
		c.set(*j.outcome.Watch, now)
	default:
		c.Watch.State = ""
	}
	c.version++
	switch {
	case !j.Auto:
		c.NotBefore = time.Time{}
	case j.failure != nil && j.Op != wire.Resume && !j.displaced:
		c.NotBefore = now.Add(retryOwnAfter)
	case j.outcome.Declined:
		c.NotBefore = now.Add(leastIdleWait)
	}
}

// nextIdle returns the stage of the idle policy that comes first, or nil if none is left.
func (c *clock) nextIdle() *sandbox.NextIdle {
	next := c.Watch.Idle.Next(c.Watch.State, c.Watch.ActiveAt)
	if next != nil && next.At.Before(c.NotBefore) {
		next.At = c.NotBefore
	}
	return next
}

// nextIdleStage returns that stage as a proposal.
func (c *clock) nextIdleStage() (request wire.Request, due time.Time) {
	next, idle := c.nextIdle(), c.Watch.Idle
	if next == nil {
		return request, due
	}
	proposals := map[sandbox.IdleAction]wire.Request{
		sandbox.IdlePause:   {Op: wire.Pause, IfIdleFor: time.Duration(idle.Pause)},
		sandbox.IdleStop:    {Op: wire.Stop, IfIdleFor: time.Duration(idle.Stop)},
		sandbox.IdleRecycle: {Op: wire.Recycle, IfIdleFor: time.Duration(idle.Recycle)},
		sandbox.IdleArchive: {Op: wire.Archive, IfIdleFor: time.Duration(idle.Archive)},
	}
	return proposals[next.Action], next.At
}

// keepTime asks for what is due, and sets the timer for what is not yet. It reports whether anything is timed.
func (e *entity) keepTime() bool {
	if e.has(func(j *job) bool { return j.Op.Lane() == wire.LifecycleLane }) {
		return true
	}
	c, now := &e.Clock, workflow.Now(e.ctx)
	if c.Watch.State == "" {
		e.glance()
		return true
	}
	request, due := c.nextIdleStage()
	if len(e.jobs()) > 0 {
		due = time.Time{}
	}
	if at := c.CheckpointedAt.Add(c.Watch.CheckpointEvery); c.hasProcesses() && c.Watch.CheckpointEvery > 0 && (due.IsZero() || at.Before(due)) {
		request, due = wire.Request{Op: wire.Checkpoint}, at
	}
	switch {
	case due.IsZero():
		return false
	case due.After(now):
		e.wakeAt(due, request.Op)
	default:
		// A proposal that is declined takes no checkpoint, so it must not put the next one off.
		if request.Op == wire.Checkpoint || !sinceRelease2(e.ctx) {
			c.CheckpointedAt = now
		}
		e.enqueueOwn(request, false)
	}
	return true
}

// timer is the entity's one durable timer.
type timer struct {
	at     time.Time
	cancel workflow.CancelFunc
}

// wakeAt leaves a timer that fires sooner alone, so that most requests add no timer to the history.
func (e *entity) wakeAt(at time.Time, op wire.Op) {
	if !e.timer.at.IsZero() {
		if !e.timer.at.After(at) {
			return
		}
		e.timer.cancel()
	}
	ctx, cancel := workflow.WithCancel(e.ctx)
	e.timer = timer{at, cancel}
	fired := workflow.NewTimerWithOptions(ctx, at.Sub(workflow.Now(ctx)), workflow.TimerOptions{
		Summary: fmt.Sprintf("%s in %s, unless put off", op, sandbox.Duration(at.Sub(workflow.Now(ctx)).Round(time.Second))),
	})
	workflow.Go(e.ctx, func(ctx workflow.Context) {
		if fired.Get(ctx, nil) == nil && e.timer.at.Equal(at) {
			e.timer.at = time.Time{}
			e.changed()
		}
	})
}

func (e *entity) enqueueOwn(request wire.Request, urgent bool) {
	request.Sandbox, request.Auto = e.Name, true
	request.ID = fmt.Sprintf("auto-%s-%s-%d", strings.ToLower(string(request.Op)), strconv.FormatInt(workflow.Now(e.ctx).UnixMilli(), 36), e.Admitted)
	e.enqueue(request, urgent)
}

func (e *entity) onNudge(nudges workflow.ReceiveChannel, _ bool) {
	nudges.Receive(e.ctx, nil)
	e.Clock.Watch.State = ""
}

// glance reads the record, and asks for the repair of whatever no running job accounts for.
func (e *entity) glance() {
	c := &e.Clock
	if c.glancing {
		return
	}
	c.glancing = true
	version := c.version
	e.errand(func(ctx workflow.Context) {
		defer func() { c.glancing = false }()
		reading := e.runner.anywhere("Reading the record")
		reading.ctx, reading.tries = ctx, lastingTries
		glanced, err := get(reading, steps.Glance, e.Name)
		if err != nil {
			_ = workflow.Sleep(ctx, time.Minute)
		}
		if err != nil || version != c.version || e.has(func(j *job) bool { return j.Op.Lane() == wire.LifecycleLane }) {
			return
		}
		now := workflow.Now(ctx)
		if c.set(glanced.TimerState, now); now.Before(c.NotBefore) {
			return
		}
		if glanced.Intent {
			e.enqueueOwn(wire.Request{Op: wire.Repair}, true)
		}
		for _, name := range glanced.Sent {
			if !slices.ContainsFunc(e.jobs(), func(j *job) bool { return j.Op.Lane() == wire.TurnLane && j.Ref().Name() == name }) {
				e.enqueueOwn(wire.Request{Op: wire.RepairTurn, Conversation: name}, true)
			}
		}
	})
}
