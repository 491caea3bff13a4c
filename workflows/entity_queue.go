package workflows

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// validateSubmit refuses a request before it is written to the history.
func (e *entity) validateSubmit(request wire.Request) error {
	if err := e.checkRequest(request); err != nil {
		return wire.Final(err)
	}
	return nil
}

func (e *entity) checkRequest(request wire.Request) error {
	if err := request.Validate(); err != nil {
		return err
	}
	if !isEntityOperation(request.Op) || request.Sandbox != e.Name {
		return sandbox.CodeInvalid.Errorf("sandbox %q has no operation %.40q", e.Name, request.Op)
	}
	if e.hasJob(func(j *job) bool { return j.ID == request.ID && j.Digest() != request.Digest() }) {
		return request.ErrReused()
	}
	// A repeat takes no room, and a request that ends others is the way out of a full queue.
	if e.jobWithID(request.ID) != nil || endsOthers(request.Op) {
		return nil
	}
	if request.AtOnce && len(e.jobs()) > 0 {
		return sandbox.CodeConflict.Errorf("sandbox %q is busy", e.Name)
	}
	if len(e.Queue) >= sandbox.MaxWaitingRequests {
		return sandbox.CodeCapacity.Errorf(
			"sandbox %q has the limit of %d requests waiting; try again later", e.Name, sandbox.MaxWaitingRequests)
	}
	return nil
}

func (e *entity) jobWithID(id string) *job {
	return e.findJob(func(j *job) bool { return j.ID == id })
}

// submit queues a request, unless it is queued or running already.
func (e *entity) submit(_ workflow.Context, request wire.Request) (wire.Admission, error) {
	e.updateCount++
	if known := e.jobWithID(request.ID); known != nil {
		return wire.Admission{Queued: !known.isStarted()}, nil
	}
	// A prompt would wait behind a frozen turn for ever, so it has the sandbox resumed.
	needsAgent := request.Op == wire.Turn || request.Op == wire.Steer || request.Op == wire.Attach
	if needsAgent && e.hasFrozenTurn() {
		e.enqueue(e.autoRequest(wire.Request{Op: wire.Resume, By: request.By}))
	}
	admitted := e.enqueue(request)
	mustWait := e.hasJob(func(j *job) bool { return j != admitted && j.blocks(admitted) })
	return wire.Admission{Queued: mustWait}, nil
}

// hasFrozenTurn reports whether a turn is live in a sandbox that is paused, or is about to be.
func (e *entity) hasFrozenTurn() bool {
	pausing := e.hasJob(func(j *job) bool { return j.Op == wire.Pause })
	return (e.Clock.Watch.State == sandbox.Paused || pausing) && e.hasLiveTurn()
}

// autoRequest completes a request that the entity makes by itself. Queue it before making another, since
// the count of jobs is what keeps their ids apart.
func (e *entity) autoRequest(request wire.Request) wire.Request {
	op := strings.ToLower(string(request.Op))
	now := strconv.FormatInt(workflow.Now(e.ctx).UnixMilli(), 36)
	request.ID = fmt.Sprintf("auto-%s-%s-%d", op, now, e.Admitted)
	request.Sandbox = e.Name
	request.Auto = true
	return request
}

// enqueue puts a request at the end of the queue.
func (e *entity) enqueue(request wire.Request) *job { return e.insertJob(len(e.Queue), request) }

// enqueueUrgent puts a request ahead of all that are not urgent.
func (e *entity) enqueueUrgent(request wire.Request) {
	position := slices.IndexFunc(e.Queue, func(j *job) bool { return !j.Urgent })
	if position < 0 {
		position = len(e.Queue)
	}
	j := e.insertJob(position, request)
	j.Urgent = true
}

func (e *entity) insertJob(position int, request wire.Request) *job {
	e.Admitted++
	j := &job{Input: wire.Input{Request: request}, Seq: e.Admitted}
	e.Queue = slices.Insert(e.Queue, position, j)
	e.notifyChanged()
	return j
}

// startReadyJobs starts, in order, every queued job that no running one blocks.
func (e *entity) startReadyJobs() {
	var waiting []*job
	for _, next := range e.Queue {
		blocked := slices.ContainsFunc(e.running, func(j *job) bool { return j.blocks(next) })
		if blocked || e.waitsForNextRun(next) {
			waiting = append(waiting, next)
		} else {
			e.startJob(next)
		}
	}
	e.Queue = waiting
}

// preemptUpkeep cancels a periodic checkpoint or a tidying, if that is all that keeps another job from starting.
func (e *entity) preemptUpkeep() {
	upkeep := e.runningLifecycleJob()
	if upkeep == nil || !upkeep.isUpkeep() || upkeep.preempted {
		return
	}
	waitsOnlyForUpkeep := func(next *job) bool {
		blockedByAnother := slices.ContainsFunc(e.running, func(j *job) bool { return j != upkeep && j.blocks(next) })
		return !next.isUpkeep() && !blockedByAnother && !e.waitsForNextRun(next)
	}
	if slices.ContainsFunc(e.Queue, waitsOnlyForUpkeep) && sinceRelease2(e.ctx) {
		upkeep.preempted = true
		upkeep.cancel()
	}
}
