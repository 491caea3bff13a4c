package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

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
	resume *job
	// displaced says that it was cancelled to let another job start.
	displaced bool
	done      bool
	outcome   Outcome
	failure   *sandbox.Error
}

// underWay reports whether the job is a turn that may be using the sandbox.
func (j *job) underWay() bool {
	return j.Op.Lane() == wire.TurnLane && (j.resume == nil || j.resume.done)
}

func (j *job) name() sandbox.Queued { return sandbox.Queued{RequestID: j.ID, Name: string(j.Op)} }

// periodic reports whether the job is respawn's own upkeep, which can as well be done later.
func (j *job) periodic() bool { return j.Auto && (j.Op == wire.Checkpoint || j.Op == wire.Tidy) }

// endsOthers reports whether an operation ends others, and so is never kept waiting.
func endsOthers(op wire.Op) bool { return op == wire.Remove || op == wire.Cancel || op == wire.Abort }

// blocks reports whether a job has to wait while this one runs.
func (j *job) blocks(next *job) bool {
	lane, sameThread := j.Op.Lane(), j.Ref().Name() == next.Ref().Name() && j.Op != wire.Summarize && next.Op != wire.Summarize
	switch {
	case next.Withdrawn != "" || j.Withdrawn != "" || next.Op == wire.Cancel || next.Op == wire.Abort:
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
