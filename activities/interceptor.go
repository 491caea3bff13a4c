package activities

import (
	"context"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"

	"github.com/respawn/respawn/internal/wire"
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

type detailKey struct{}

// say sets what the next heartbeats tell a client of the activity's progress.
func say(ctx context.Context, detail string) {
	if said, ok := ctx.Value(detailKey{}).(*atomic.Pointer[string]); ok {
		said.Store(&detail)
	}
}

func (i *inbound) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	var said atomic.Pointer[string]
	said.Store(new(""))
	ctx, done := context.WithCancel(context.WithValue(ctx, detailKey{}, &said))
	defer done()
	finished := make(chan struct{})
	defer close(finished)
	go func() { // it beats on after a cancellation, which the workflow waits out
		ticker := time.NewTicker(500 * time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				activity.RecordHeartbeat(context.WithoutCancel(ctx), *said.Load())
			case <-finished:
				return
			}
		}
	}()
	result, err := i.Next.ExecuteActivity(ctx, in)
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil: // what it made of being cut short says nothing of the work
		return nil, ctx.Err()
	case sandbox.CodeOf(err) != "":
		return nil, wire.Final(err)
	}
	return nil, err
}
