package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// job is a request from its admission to its end. Its exported fields are carried across continue-as-new.
type job struct {
	wire.Input
	// Seq numbers jobs in the order of their admission.
	Seq int `json:"seq"`
	// Urgent puts a job ahead of all that are not.
	Urgent bool `json:"urgent,omitempty"`

	// These are set when the job starts.
	startedAt time.Time
	child     workflow.ChildWorkflowFuture
	cancel    workflow.CancelFunc

	// resume is what a turn waits for while its sandbox is not running.
	resume *job
	// ownsSandbox is what the job last said in a [wire.Ask].
	ownsSandbox bool
	// preempted says that the job was cancelled to let another start.
	preempted bool

	// These are set when the job ends.
	done    bool
	outcome Outcome
	failure *sandbox.Error
}

func (j *job) isStarted() bool { return j.child != nil }

// isWithdrawn reports whether the job is not to run after all. It still gets a workflow, which fails
// at once, because that is what its client waits for.
func (j *job) isWithdrawn() bool { return j.Withdrawn != "" }

func (j *job) isLifecycle() bool { return j.Op.Lane() == wire.LifecycleLane }

func (j *job) isTurn() bool { return j.Op.Lane() == wire.TurnLane }

// isLiveTurn reports whether a running job is a turn that may be using the sandbox. One that waits
// for a resume is not, or the resume would wait for it in turn.
func (j *job) isLiveTurn() bool { return j.isTurn() && (j.resume == nil || j.resume.done) }

// leadsToTurn reports whether the job may add a turn to its conversation. A steering message that no turn takes does.
func (j *job) leadsToTurn() bool {
	addsTurn := j.Op == wire.Turn || j.Op == wire.AgentTurn || j.Op == wire.RepairTurn || j.Op == wire.Steer
	return addsTurn && !j.isWithdrawn()
}

// isUpkeep reports whether the job is respawn's own periodic work, which can as well be done later.
func (j *job) isUpkeep() bool { return j.Auto && (j.Op == wire.Checkpoint || j.Op == wire.Tidy) }

func (j *job) conversationName() string { return j.Ref().Name() }

// listing returns the job as a user sees it in a sandbox's status.
func (j *job) listing() sandbox.Queued { return sandbox.Queued{RequestID: j.ID, Name: string(j.Op)} }

// endsOthers reports whether an operation ends others, and so is never kept waiting.
func endsOthers(op wire.Op) bool { return op == wire.Remove || op == wire.Cancel || op == wire.Abort }

// blocks reports whether next has to wait while this job runs.
func (j *job) blocks(next *job) bool {
	if j.isWithdrawn() || next.isWithdrawn() {
		return false
	}
	switch {
	case next.Op == wire.Cancel || next.Op == wire.Abort:
		return false
	case next.Op == wire.Remove:
		return j.Op == wire.Remove
	case next.Op == wire.Steer:
		return j.Op == wire.Remove || (j.Op == wire.Steer && j.sharesAgentWith(next))
	case next.isTurn():
		return j.isLifecycle() || j.sharesAgentWith(next)
	default:
		// A lifecycle operation does not wait for turns. It interrupts them if it has to.
		return j.isLifecycle()
	}
}

// sharesAgentWith reports whether two jobs are for one conversation's agent. A summary has an agent of its own.
func (j *job) sharesAgentWith(other *job) bool {
	if j.Op == wire.Summarize || other.Op == wire.Summarize {
		return false
	}
	return j.conversationName() == other.conversationName()
}
