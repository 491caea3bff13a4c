package workflows

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/wire"
	"github.com/respawn/respawn/sandbox"
)

// Attempts at an activity. The usual number spans about half a minute.
const (
	usualTries    = 8
	optionalTries = 3
	endlessTries  = 0
)

const (
	heartbeatTimeout = 10 * time.Second
	// Limits that are a user's to set are kept by the guest, which can tell time spent paused.
	activityTimeout = 365 * 24 * time.Hour
	localTimeout    = 30 * time.Second
	// hostWait is how long a host has to take an activity before its record is read.
	hostWait = 3 * time.Second
)

// codeHostLost is the code of a step whose host will not take it.
const codeHostLost sandbox.Code = "host_lost"

// runner runs a workflow's activities.
type runner struct {
	ctx   workflow.Context
	tries int32
	// prefix goes before each label, so that a compensation reads as one.
	prefix string
	count  *int
}

func newRunner(ctx workflow.Context) runner {
	return runner{ctx: ctx, tries: usualTries, count: new(int)}
}

// step is an activity's place and policy.
type step struct {
	runner
	wire.Step
	host  string
	local bool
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
func do[In any](s step, activity func(context.Context, In) error, in In) error {
	return s.execute(activity, in, nil)
}

// get is [do] for an activity with a result.
func get[In, Out any](s step, activity func(context.Context, In) (Out, error), in In) (out Out, err error) {
	err = s.execute(activity, in, &out)
	return out, err
}

func (s step) execute(activity, in, out any) error {
	err := s.ctx.Err()
	retry := &temporal.RetryPolicy{InitialInterval: 200 * time.Millisecond, MaximumInterval: 15 * time.Second, MaximumAttempts: s.tries}
	switch {
	case err != nil:
	case s.local:
		ctx, _ := workflow.NewDisconnectedContext(s.ctx) // a cancelled one would not be waited for
		ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
			StartToCloseTimeout: localTimeout, ScheduleToCloseTimeout: activityTimeout, RetryPolicy: retry, Summary: s.Label,
		})
		err = workflow.ExecuteLocalActivity(ctx, activity, in).Get(ctx, out)
	default:
		err = s.schedule(activity, in, out, retry)
	}
	if err == nil {
		return nil
	}
	failure := wire.Cause(err)
	failure.Step = s.Label
	return failure
}

// schedule offers an activity to its host again and again, until the host takes it or is lost.
func (s step) schedule(activity, in, out any, retry *temporal.RetryPolicy) error {
	options := workflow.ActivityOptions{
		StartToCloseTimeout: activityTimeout, HeartbeatTimeout: heartbeatTimeout, WaitForCancellation: true, RetryPolicy: retry, Summary: s.Label,
	}
	if s.host != "" {
		options.TaskQueue, options.ScheduleToStartTimeout = wire.HostQueue(s.host), hostWait
	}
	for {
		*s.count++
		options.ActivityID = s.ActivityID(*s.count)
		err := workflow.ExecuteActivity(workflow.WithActivityOptions(s.ctx, options), activity, in).Get(s.ctx, out)
		if timeout, ok := errors.AsType[*temporal.TimeoutError](err); !ok || timeout.TimeoutType() != enums.TIMEOUT_TYPE_SCHEDULE_TO_START {
			return err
		}
		fate, err := get(s.inline("Checking on the host"), acts.CheckHost, s.host)
		if err != nil {
			return err
		}
		if fate.Lost {
			return codeHostLost.Errorf("host %q is lost", s.host)
		}
		options.ScheduleToStartTimeout = min(max(fate.In, hostWait), time.Minute)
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
