package workflows

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/activities"
	"github.com/respawn/respawn/internal/wire"
	"github.com/respawn/respawn/sandbox"
)

// clock is what an entity's timers are set from.
type clock struct {
	// Watch has no state while the record has yet to be read.
	Watch activities.Watch `json:"watch,omitzero"`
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

func (c *clock) set(watch activities.Watch, now time.Time) {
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
	case j.failure != nil && j.Op != wire.Resume:
		c.NotBefore = now.Add(retryOwnAfter)
	case j.outcome.Declined:
		c.NotBefore = now.Add(leastIdleWait)
	}
}

// nextIdleStage returns the stage of the idle policy that comes first, if any is left.
func (c *clock) nextIdleStage() (request wire.Request, due time.Time) {
	idle := c.Watch.Idle
	stages := []struct {
		op    wire.Op
		after sandbox.Duration
	}{{wire.Pause, idle.Pause}, {wire.Stop, idle.Stop}, {wire.Recycle, idle.Recycle}, {wire.Archive, idle.Archive}}
	passed, waits := map[sandbox.State]int{sandbox.Running: 0, sandbox.Errored: 1, sandbox.Paused: 1, sandbox.Stopped: 2, sandbox.Recycled: 3}[c.Watch.State]
	for _, stage := range stages[passed:] {
		if at := c.Watch.ActiveAt.Add(time.Duration(stage.after)); waits && stage.after > 0 && (due.IsZero() || at.Before(due)) {
			request, due = wire.Request{Op: stage.op, IfIdleFor: time.Duration(stage.after)}, at
		}
	}
	if !due.IsZero() && due.Before(c.NotBefore) {
		due = c.NotBefore
	}
	return request, due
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
		e.wakeAt(due)
	default:
		c.CheckpointedAt = now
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
func (e *entity) wakeAt(at time.Time) {
	if !e.timer.at.IsZero() {
		if !e.timer.at.After(at) {
			return
		}
		e.timer.cancel()
	}
	ctx, cancel := workflow.WithCancel(e.ctx)
	e.timer = timer{at, cancel}
	fired := workflow.NewTimerWithOptions(ctx, at.Sub(workflow.Now(ctx)), workflow.TimerOptions{Summary: "Next idle stage or periodic checkpoint"})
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
		reading.ctx, reading.tries = ctx, endlessTries
		glanced, err := get(reading, acts.Glance, e.Name)
		if err != nil {
			_ = workflow.Sleep(ctx, time.Minute)
		}
		if err != nil || version != c.version || e.has(func(j *job) bool { return j.Op.Lane() == wire.LifecycleLane }) {
			return
		}
		now := workflow.Now(ctx)
		if c.set(glanced.Watch, now); now.Before(c.NotBefore) {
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
