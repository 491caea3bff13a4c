package docker

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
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

// within runs call, and fails with an error that is worth another try once limit has passed.
func within[T any](ctx context.Context, limit time.Duration, call func(context.Context) (T, error)) (T, error) {
	ctx, watchdog := pace.Watch(ctx, limit, fmt.Errorf("the Docker engine did not answer within %s", limit))
	defer watchdog.Stop()
	return await(ctx, call)
}

// await returns when call does or ctx ends. Docker's client heeds no context while it attaches to a
// container or waits for another call to negotiate the API's version, so call may go on running. A
// stream that it opens too late is closed.
func await[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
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

// change runs calls that change something, and is not cut short by ctx. The engine carries out such
// a call even when its caller has left, so leaving would only hide the outcome.
func change(ctx context.Context, limit time.Duration, calls func(context.Context) error) error {
	_, err := within(context.WithoutCancel(ctx), limit, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, calls(ctx)
	})
	return explainFullDisk(err)
}

func isFullDisk(err error) bool {
	return err != nil && strings.Contains(strings.ToLower(err.Error()), "no space left on device")
}

// explainFullDisk makes the error of a full disk final, and returns any other as it is.
func explainFullDisk(err error) error {
	if !isFullDisk(err) {
		return err
	}
	return sandbox.CodeFailed.Errorf("the Docker host's disk is full: free some space (see: docker system df): %s",
		reason(err))
}
