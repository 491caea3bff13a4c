package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"

	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Interceptor heartbeats for every activity, and keeps Temporal from retrying an error that has a code.
type Interceptor struct {
	interceptor.WorkerInterceptorBase
	// MaxOutage is how long an activity waits for a part of its runtime that cannot be reached, such as a node.
	MaxOutage time.Duration
}

// InterceptActivity implements [interceptor.WorkerInterceptor].
func (i *Interceptor) InterceptActivity(
	_ context.Context, next interceptor.ActivityInboundInterceptor,
) interceptor.ActivityInboundInterceptor {
	return &activityInterceptor{interceptor.ActivityInboundInterceptorBase{Next: next}, i.MaxOutage}
}

type activityInterceptor struct {
	interceptor.ActivityInboundInterceptorBase
	maxOutage time.Duration
}

func (i *activityInterceptor) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	ctx, progress := pace.Reporting(ctx)
	// Cancelling ends whatever the activity has left running in the background.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	finished := make(chan struct{})
	defer close(finished)
	go heartbeatUntil(ctx, finished, progress)

	result, err := i.executeDespiteOutages(ctx, in)
	if err != nil {
		return nil, errorForTemporal(ctx, err)
	}
	return result, nil
}

// executeDespiteOutages runs an activity again for as long as an outage lasts, which its few attempts would not
// outlast.
func (i *activityInterceptor) executeDespiteOutages(
	ctx context.Context, in *interceptor.ExecuteActivityInput,
) (any, error) {
	var outageBegan time.Time
	for {
		tried := time.Now()
		result, err := i.Next.ExecuteActivity(ctx, in)
		if !runtimes.IsOutage(err) {
			return result, err
		}
		// A try that lasted, as for a turn, did not begin in an outage.
		if outageBegan.IsZero() || time.Since(tried) > longestFailingTry {
			outageBegan = time.Now()
		}
		if time.Since(outageBegan) >= i.maxOutage {
			return nil, sandbox.CodeUnavailable.Errorf("%v", err)
		}
		pace.Say(ctx, err.Error())
		if err := pace.Sleep(ctx, time.Second); err != nil {
			return nil, err
		}
	}
}

const longestFailingTry = 2 * time.Minute

const heartbeatInterval = 500 * time.Millisecond

// heartbeatUntil sends an activity's progress to Temporal until it has finished. It goes on after a
// cancellation, since the workflow waits for a cancelled activity to end.
func heartbeatUntil(ctx context.Context, finished <-chan struct{}, progress func() string) {
	ctx = context.WithoutCancel(ctx)
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			activity.RecordHeartbeat(ctx, progress())
		case <-finished:
			return
		}
	}
}

// errorForTemporal returns an activity's error in the form that tells Temporal whether to retry it.
func errorForTemporal(ctx context.Context, err error) error {
	// The SDK cancels an activity whose heartbeat fails, with that failure as the cause.
	var heartbeatErr serviceerror.ServiceError
	switch {
	case errors.As(context.Cause(ctx), &heartbeatErr):
		return fmt.Errorf("the worker lost touch with Temporal during this step: %w", heartbeatErr)
	case ctx.Err() != nil:
		// The error of an activity that was cut short says nothing of its work, even if it has a code.
		return ctx.Err()
	case sandbox.CodeOf(err) != "":
		return wire.Final(err)
	}
	return err
}
