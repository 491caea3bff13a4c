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
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Interceptor heartbeats for every activity, and keeps Temporal from retrying an error that has a code.
type Interceptor struct {
	interceptor.WorkerInterceptorBase
}

// InterceptActivity implements [interceptor.WorkerInterceptor].
func (*Interceptor) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &inbound{interceptor.ActivityInboundInterceptorBase{Next: next}}
}

type inbound struct {
	interceptor.ActivityInboundInterceptorBase
}

func (i *inbound) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	ctx, progress := pace.Reporting(ctx)
	ctx, done := context.WithCancel(ctx)
	defer done()
	finished := make(chan struct{})
	defer close(finished)
	go func() { // it beats on after a cancellation, which the workflow waits out
		ticker := time.NewTicker(500 * time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				activity.RecordHeartbeat(context.WithoutCancel(ctx), progress())
			case <-finished:
				return
			}
		}
	}()
	result, err := i.Next.ExecuteActivity(ctx, in)
	var failedHeartbeat serviceerror.ServiceError
	switch {
	case err == nil:
		return result, nil
	case errors.As(context.Cause(ctx), &failedHeartbeat):
		return nil, fmt.Errorf("the worker lost touch with Temporal during this step: %w", failedHeartbeat)
	case ctx.Err() != nil: // what it made of being cut short says nothing of the work
		return nil, ctx.Err()
	case sandbox.CodeOf(err) != "":
		return nil, wire.Final(err)
	}
	return nil, err
}
