package workflows

import (
	"cmp"
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// How often an activity is attempted before its step fails.
const (
	defaultAttempts    = 8 // These span about half a minute.
	optionalAttempts   = 3
	persistentAttempts = 250 // These span about an hour.
)

const (
	// noTimeout stands in where Temporal demands a timeout. The limits that a user sets are enforced by
	// the guest, which alone knows how long it was paused.
	noTimeout    = 365 * 24 * time.Hour
	localTimeout = 30 * time.Second
	// hostWait is how long a host has to take an activity before the workflow checks that it is alive.
	hostWait = 3 * time.Second
	// writeGrace is how long a read or a write that is under way may hold up a cancellation.
	writeGrace = 2 * time.Second
)

// codeHostLost is the code of a step that cannot run because its host is lost.
const codeHostLost sandbox.Code = "host_lost"

// ignoreLostHost is for a step that a lost host makes needless, such as a removal: a host that comes
// back sweeps itself.
func ignoreLostHost(err error) error {
	if sandbox.CodeOf(err) == codeHostLost {
		return nil
	}
	return err
}

// runner makes a workflow's steps. Its copies share one count of activities and one log.
type runner struct {
	ctx      workflow.Context
	attempts int32
	// labelPrefix goes before each label, so that the steps of a compensation can be told apart.
	labelPrefix string
	// activityCount numbers the activities' ids.
	activityCount *int
	stepLog       *stepLog
}

func newRunner(ctx workflow.Context) runner {
	return runner{ctx: ctx, attempts: defaultAttempts, activityCount: new(int), stepLog: &stepLog{}}
}

// step says where and how to run an activity, and under which label. Pass it to [do] or [get].
//
// The label is part of the activity's id, so recorded histories hold it and it may not change.
type step struct {
	runner
	wire.Step
	// host is the host that must run the activity. With none, any worker may.
	host string
	// isLocal runs it as a local activity.
	isLocal bool
	// isCommit starts it even after a cancellation, and lets it finish.
	isCommit bool
}

// anywhere returns a step for work on the bucket, which any worker can do.
func (r runner) anywhere(label string) step {
	return step{runner: r, Step: wire.Step{Label: r.labelPrefix + label}}
}

// on returns a step for work on a host's containers and volumes.
func (r runner) on(host, label string) step {
	s := r.anywhere(label)
	s.host = host
	return s
}

// local returns a step for a quick read or write, which is not worth a trip through a task queue.
func (r runner) local(label string) step {
	s := r.anywhere(label)
	s.isLocal = true
	return s
}

// optional makes a step give up sooner. It is for one that the operation can do without.
func (s step) optional() step {
	s.attempts = optionalAttempts
	return s
}

// do runs an activity that has no result. An error is a [sandbox.Error] that names the step.
func do[In any](s step, activity steps.Action[In], in In) error {
	return s.execute(activity.Name, in, nil)
}

// get is [do] for an activity with a result.
func get[In, Out any](s step, activity steps.Activity[In, Out], in In) (Out, error) {
	var out Out
	err := s.execute(activity.Name, in, &out)
	return out, err
}

func (s step) execute(activity string, in, out any) error {
	entry := s.stepLog.begin(s.ctx, s.Label)
	err := s.runActivity(activity, in, out)
	s.stepLog.end(s.ctx, entry, err)
	if err == nil {
		return nil
	}
	failure := wire.Cause(err)
	// A request that a trial has made names a step of its own, which says more.
	failure.Step = cmp.Or(failure.Step, s.Label)
	return failure
}

func (s step) runActivity(activity string, in, out any) error {
	if s.isCommit {
		return s.runDespiteCancellation(out, func(ctx workflow.Context) workflow.Future {
			return s.schedule(ctx, s.options(), activity, in)
		})
	}
	if err := s.ctx.Err(); err != nil {
		return err
	}
	if s.isLocal {
		return s.runDespiteCancellation(out, func(ctx workflow.Context) workflow.Future {
			return workflow.ExecuteLocalActivity(workflow.WithLocalActivityOptions(ctx, s.localOptions()), activity, in)
		})
	}
	return s.runOnTaskQueue(activity, in, out)
}

// runDespiteCancellation runs a quick activity that a cancellation does not cut short, since its effect
// would then be unknown. Only one that is stuck, as on a bucket that is down, is given up.
func (s step) runDespiteCancellation(out any, start func(workflow.Context) workflow.Future) error {
	ctx, giveUp := workflow.NewDisconnectedContext(s.ctx)
	result := start(ctx)
	cancelled := workflow.Await(s.ctx, result.IsReady) != nil
	if cancelled && sinceRelease2(ctx) {
		finished, _ := workflow.AwaitWithTimeout(ctx, writeGrace, result.IsReady)
		if !finished {
			giveUp()
		}
	}
	return result.Get(ctx, out)
}

// runOnTaskQueue runs an activity. If it is for a host that does not take it, it is scheduled again
// and again, until the host takes it, is lost, or has been waited for too long.
func (s step) runOnTaskQueue(activity string, in, out any) error {
	options := s.options()
	var firstMissedAt time.Time
	for {
		err := s.schedule(s.ctx, options, activity, in).Get(s.ctx, out)
		if !wasNotTaken(err) {
			return err
		}
		liveness, err := get(s.local("Checking on the host"), steps.CheckHost, s.host)
		if err != nil {
			return err
		}
		if liveness.Lost {
			return codeHostLost.Errorf("host %q is lost", s.host)
		}
		now := workflow.Now(s.ctx)
		if firstMissedAt.IsZero() {
			firstMissedAt = now
		}
		if liveness.MaxWait > 0 && now.Sub(firstMissedAt) > liveness.MaxWait && sinceRelease2(s.ctx) {
			return sandbox.CodeUnavailable.Errorf("host %q is alive, and has taken no work for %s: restart its worker",
				s.host, sandbox.Duration(liveness.MaxWait))
		}
		options.ScheduleToStartTimeout = min(max(liveness.TimeLeft, hostWait), time.Minute)
	}
}

// wasNotTaken reports whether an activity timed out before any worker had started it.
func wasNotTaken(err error) bool {
	timeout, ok := errors.AsType[*temporal.TimeoutError](err)
	return ok && timeout.TimeoutType() == enums.TIMEOUT_TYPE_SCHEDULE_TO_START
}

func (s step) schedule(
	ctx workflow.Context, options workflow.ActivityOptions, activity string, in any,
) workflow.Future {
	*s.activityCount++
	options.ActivityID = s.ActivityID(*s.activityCount)
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), activity, in)
}

func (s step) options() workflow.ActivityOptions {
	options := workflow.ActivityOptions{
		StartToCloseTimeout: noTimeout,
		HeartbeatTimeout:    wire.HeartbeatTimeout,
		WaitForCancellation: true,
		RetryPolicy:         s.retryPolicy(),
		Summary:             s.Label,
	}
	if s.host != "" {
		options.TaskQueue = wire.HostQueue(s.host)
		options.ScheduleToStartTimeout = hostWait
	}
	return options
}

func (s step) localOptions() workflow.LocalActivityOptions {
	return workflow.LocalActivityOptions{
		StartToCloseTimeout:    localTimeout,
		ScheduleToCloseTimeout: noTimeout,
		RetryPolicy:            s.retryPolicy(),
		Summary:                s.Label,
	}
}

func (s step) retryPolicy() *temporal.RetryPolicy {
	return &temporal.RetryPolicy{
		InitialInterval: 200 * time.Millisecond,
		MaximumInterval: 15 * time.Second,
		MaximumAttempts: s.attempts,
	}
}
