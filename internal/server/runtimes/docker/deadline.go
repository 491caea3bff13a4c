package docker

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/respawn/respawn/internal/pace"
)

// timeouts say how long the engine may take.
type timeouts struct {
	// read is for calls that change nothing.
	read time.Duration
	// change is for calls whose work does not grow with a sandbox's files, and bulk for those whose work does.
	change, bulk time.Duration
	// pull and build are how long those may go without progress. A step of a build can be quiet for minutes.
	pull, build time.Duration
}

var defaultTimeouts = timeouts{
	read:   30 * time.Second,
	change: 2 * time.Minute,
	bulk:   10 * time.Minute,
	pull:   5 * time.Minute,
	build:  15 * time.Minute,
}

// callWithin runs call, and fails with an error that is worth another try once limit has passed.
func callWithin[T any](ctx context.Context, limit time.Duration, call func(context.Context) (T, error)) (T, error) {
	ctx, watchdog := pace.Watch(ctx, limit, fmt.Errorf("the Docker engine did not answer within %s", limit))
	defer watchdog.Stop()
	return awaitCall(ctx, call)
}

// awaitCall returns when call does or ctx ends. Docker's client heeds no context while it attaches to a
// container or waits for another call to negotiate the API's version, so call may go on running. A
// stream that it opens too late is closed.
func awaitCall[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result)
	go func() {
		value, err := call(ctx)
		select {
		case done <- result{value, err}:
		case <-ctx.Done():
			if stream, ok := any(value).(io.Closer); ok && err == nil {
				_ = stream.Close() // Nobody has used it.
			}
		}
	}()
	var none T
	select {
	case r := <-done:
		if r.err != nil && ctx.Err() != nil {
			return none, context.Cause(ctx)
		}
		return r.value, r.err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// runChange runs calls that change something, and is not cut short by ctx. The engine carries out such
// a call even when its caller has left, so leaving would only hide the outcome.
func runChange(ctx context.Context, limit time.Duration, calls func(context.Context) error) error {
	_, err := callWithin(context.WithoutCancel(ctx), limit, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, calls(ctx)
	})
	return explainFullDisk(err)
}
