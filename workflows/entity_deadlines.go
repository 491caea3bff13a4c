package workflows

import (
	"time"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

const (
	// retryFailedAfter is how long the entity waits after a request of its own has failed.
	retryFailedAfter = 5 * time.Minute
	// retryDeclinedAfter is the least time before the next proposal, which normally comes a whole idle
	// time later. It keeps a sandbox with a very short idle time and a live command from being asked in a loop.
	retryDeclinedAfter = time.Second
	// rereadAfter is how long the entity waits after it could not read the record.
	rereadAfter = time.Minute
)

// deadlines tells an entity when its next idle stage and its next periodic checkpoint are due.
// The exported fields are carried across continue-as-new.
type deadlines struct {
	// Watch is the sandbox's state, last use and policy. It has no state while the record has to be read.
	Watch steps.TimerState `json:"watch,omitzero"`
	// CheckpointedAt is the time that the next periodic checkpoint counts from.
	CheckpointedAt time.Time `json:"checkpointed_at,omitzero"`
	// NotBefore holds back idle stages and repairs, after a request of the entity's own failed or was declined.
	NotBefore time.Time `json:"not_before,omitzero"`

	// version counts the jobs that have replaced Watch, so that a read which one of them overtook is dropped.
	version int
}

func (d *deadlines) isKnown() bool { return d.Watch.State != "" }

// forget has the record read again before any more timed work.
func (d *deadlines) forget() { d.Watch.State = "" }

func (d *deadlines) hasProcesses() bool {
	return d.Watch.State == sandbox.Running || d.Watch.State == sandbox.Errored
}

// set takes over what a record says, except that the time of the last use never goes back.
func (d *deadlines) set(state steps.TimerState, now time.Time) {
	if d.Watch.ActiveAt.After(state.ActiveAt) {
		state.ActiveAt = d.Watch.ActiveAt
	}
	d.Watch = state
	if d.CheckpointedAt.IsZero() || !d.hasProcesses() {
		d.CheckpointedAt = now
	}
}

// updateAfter moves the deadlines for a job that has ended.
func (d *deadlines) updateAfter(j *job, now time.Time) {
	if !j.isLifecycle() && j.failure == nil {
		// A turn, or a request that acts on one, leaves the sandbox's state alone. A user's counts as use.
		if !j.Auto {
			d.Watch.ActiveAt = now
		}
		return
	}

	d.version++
	if j.outcome.Watch == nil {
		// The job did not say how it left the sandbox, as one that failed does not.
		d.forget()
	} else {
		// Time without processes does not count towards the next periodic checkpoint.
		if !d.hasProcesses() {
			d.CheckpointedAt = now
		}
		d.set(*j.outcome.Watch, now)
	}
	d.updateBackoff(j, now)
}

// updateBackoff keeps the entity from repeating a request of its own in a loop. A user's request ends the wait.
func (d *deadlines) updateBackoff(j *job, now time.Time) {
	switch {
	case !j.Auto:
		d.NotBefore = time.Time{}
	case j.failure != nil && j.Op != wire.Resume && !j.preempted:
		// A resume is a prompt's doing, and a job that was preempted did not fail by itself.
		d.NotBefore = now.Add(retryFailedAfter)
	case j.outcome.Declined:
		d.NotBefore = now.Add(retryDeclinedAfter)
	}
}

// nextCheckpoint returns the next periodic checkpoint, or nil if none is needed.
func (d *deadlines) nextCheckpoint() *timedRequest {
	if !d.hasProcesses() || d.Watch.CheckpointEvery <= 0 {
		return nil
	}
	return &timedRequest{request: wire.Request{Op: wire.Checkpoint}, due: d.CheckpointedAt.Add(d.Watch.CheckpointEvery)}
}

// nextIdle returns the stage of the idle policy that comes first, or nil if none is left.
func (d *deadlines) nextIdle() *sandbox.NextIdle {
	next := d.Watch.Idle.Next(d.Watch.State, d.Watch.ActiveAt)
	if next != nil && next.At.Before(d.NotBefore) {
		next.At = d.NotBefore
	}
	return next
}

// nextIdleProposal returns that stage as a request which a sandbox in use declines, or nil.
func (d *deadlines) nextIdleProposal() *timedRequest {
	next := d.nextIdle()
	if next == nil {
		return nil
	}
	policy := d.Watch.Idle
	var request wire.Request
	switch next.Action {
	case sandbox.IdlePause:
		request = wire.Request{Op: wire.Pause, IfIdleFor: time.Duration(policy.Pause)}
	case sandbox.IdleStop:
		request = wire.Request{Op: wire.Stop, IfIdleFor: time.Duration(policy.Stop)}
	case sandbox.IdleRecycle:
		request = wire.Request{Op: wire.Recycle, IfIdleFor: time.Duration(policy.Recycle)}
	case sandbox.IdleArchive:
		request = wire.Request{Op: wire.Archive, IfIdleFor: time.Duration(policy.Archive)}
	}
	return &timedRequest{request: request, due: next.At}
}
