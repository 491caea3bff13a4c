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

// Attempts at an activity. The usual number spans about half a minute, and the lasting one an hour.
const (
	usualTries    = 8
	optionalTries = 3
	lastingTries  = 250
)

const (
	// Limits that are a user's to set are kept by the guest, which can tell time spent paused.
	activityTimeout = 365 * 24 * time.Hour
	localTimeout    = 30 * time.Second
	// hostWait is how long a host has to take an activity before its record is read.
	hostWait = 3 * time.Second
	// writeGrace is how long a read or a write that is under way may hold up a cancellation.
	writeGrace = 2 * time.Second
)

// codeHostLost is the code of a step whose host will not take it.
const codeHostLost sandbox.Code = "host_lost"

// runner runs a workflow's activities.
type runner struct {
	ctx   workflow.Context
	tries int32
	// prefix goes before each label, so that a compensation reads as one.
	prefix  string
	count   *int
	stepLog *stepLog
}

func newRunner(ctx workflow.Context) runner {
	return runner{ctx: ctx, tries: usualTries, count: new(int), stepLog: &stepLog{}}
}

// step is an activity's place and policy.
type step struct {
	runner
	wire.Step
	host  string
	local bool
	// write marks a step that is started even after a cancellation, and is then left to finish.
	write bool
}

// anywhere is for work on the bucket.
func (r runner) anywhere(label string) step {
	return step{runner: r, Step: wire.Step{Label: r.prefix + label}}
}

// on is for work on a host's engine.
func (r runner) on(host, label string) step {
	s := r.anywhere(label)
	s.host = host
	return s
}

// inline is for a quick read or write, which is not worth a trip through a task queue.
func (r runner) inline(label string) step {
	s := r.anywhere(label)
	s.local = true
	return s
}

// optional is for a step whose failure fails nothing.
func (s step) optional() step {
	s.tries = optionalTries
	return s
}

// do runs an activity that has no result. An error is a [sandbox.Error] that names the step.
func do[In any](s step, activity steps.Action[In], in In) error {
	return s.execute(activity.Name, in, nil)
}

// get is [do] for an activity with a result.
func get[In, Out any](s step, activity steps.Activity[In, Out], in In) (out Out, err error) {
	err = s.execute(activity.Name, in, &out)
	return out, err
}

func (s step) execute(activity string, in, out any) error {
	entry := s.stepLog.begin(s.ctx, s.Label)
	err := s.ctx.Err()
	retry := &temporal.RetryPolicy{InitialInterval: 200 * time.Millisecond, MaximumInterval: 15 * time.Second, MaximumAttempts: s.tries}
	switch {
	case s.write:
		err = s.seeThrough(out, func(ctx workflow.Context) workflow.Future { return s.offer(ctx, s.options(retry), activity, in) })
	case err != nil:
	case s.local:
		err = s.seeThrough(out, func(ctx workflow.Context) workflow.Future {
			return workflow.ExecuteLocalActivity(workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
				StartToCloseTimeout: localTimeout, ScheduleToCloseTimeout: activityTimeout, RetryPolicy: retry, Summary: s.Label,
			}), activity, in)
		})
	default:
		err = s.schedule(activity, in, out, s.options(retry))
	}
	s.stepLog.end(s.ctx, entry, err)
	if err == nil {
		return nil
	}
	failure := wire.Cause(err)
	failure.Step = s.Label
	return failure
}

// seeThrough runs a quick step that a cancellation does not cut short, since its effect would then
// be unknown. Only one that is stuck, as on a bucket that is down, is given up.
func (s step) seeThrough(out any, start func(workflow.Context) workflow.Future) error {
	ctx, giveUp := workflow.NewDisconnectedContext(s.ctx)
	result := start(ctx)
	if workflow.Await(s.ctx, result.IsReady) != nil && sinceRelease2(ctx) {
		if done, _ := workflow.AwaitWithTimeout(ctx, writeGrace, result.IsReady); !done {
			giveUp()
		}
	}
	return result.Get(ctx, out)
}

func (s step) options(retry *temporal.RetryPolicy) workflow.ActivityOptions {
	options := workflow.ActivityOptions{
		StartToCloseTimeout: activityTimeout, HeartbeatTimeout: wire.HeartbeatTimeout, WaitForCancellation: true, RetryPolicy: retry, Summary: s.Label,
	}
	if s.host != "" {
		options.TaskQueue, options.ScheduleToStartTimeout = wire.HostQueue(s.host), hostWait
	}
	return options
}

func (s step) offer(ctx workflow.Context, options workflow.ActivityOptions, activity string, in any) workflow.Future {
	*s.count++
	options.ActivityID = s.ActivityID(*s.count)
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), activity, in)
}

// schedule offers an activity to its host again and again, until the host takes it or is lost.
func (s step) schedule(activity string, in, out any, options workflow.ActivityOptions) error {
	var firstMissed time.Time
	for {
		err := s.offer(s.ctx, options, activity, in).Get(s.ctx, out)
		if timeout, ok := errors.AsType[*temporal.TimeoutError](err); !ok || timeout.TimeoutType() != enums.TIMEOUT_TYPE_SCHEDULE_TO_START {
			return err
		}
		standing, err := get(s.inline("Checking on the host"), steps.CheckHost, s.host)
		if err != nil {
			return err
		}
		if standing.Lost {
			return codeHostLost.Errorf("host %q is lost", s.host)
		}
		firstMissed = cmp.Or(firstMissed, workflow.Now(s.ctx))
		if standing.MaxWait > 0 && workflow.Now(s.ctx).Sub(firstMissed) > standing.MaxWait && sinceRelease2(s.ctx) {
			return sandbox.CodeUnavailable.Errorf("host %q is alive, and has taken no work for %s: restart its worker",
				s.host, sandbox.Duration(standing.MaxWait))
		}
		options.ScheduleToStartTimeout = min(max(standing.TimeLeft, hostWait), time.Minute)
	}
}

// verb is one step of an operation, or a few.
type verb = func() error

// inOrder runs verbs until one fails.
func inOrder(verbs ...verb) error {
	for _, v := range verbs {
		if err := v(); err != nil {
			return err
		}
	}
	return nil
}

// when returns a verb that runs others if a condition holds by then.
func when(condition func() bool, verbs ...verb) verb {
	return func() error {
		if !condition() {
			return nil
		}
		return inOrder(verbs...)
	}
}
