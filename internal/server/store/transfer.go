package store

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/respawn/respawn/internal/pace"
)

// defaultStallLimit is how long the bucket may make no progress on a call.
const defaultStallLimit = time.Minute

// transfer is a series of calls to the bucket that share one context, such as those that read one
// object. Each call has a deadline on its progress, and the time between calls does not count.
type transfer struct {
	// ctx is what the calls must give to the driver. It ends when one of them stalls.
	ctx    context.Context
	cancel context.CancelCauseFunc
	limit  time.Duration
	// errStalled is what a call fails with after limit with no progress.
	errStalled error
	// watchdog is that of the latest call.
	watchdog atomic.Pointer[pace.Watchdog]
	// callLock is held while a call runs, even one that nobody waits for any longer.
	callLock sync.Mutex
}

type transferKey struct{}

func newTransfer(ctx context.Context, limit time.Duration) *transfer {
	t := &transfer{limit: limit, errStalled: stalledError{limit}}
	ctx = context.WithValue(ctx, transferKey{}, t)
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	return t
}

// stalledError has no code, so the work is retried, and the object is not taken to be damaged.
type stalledError struct{ limit time.Duration }

func (e stalledError) Error() string { return fmt.Sprintf("the bucket did not answer for %s", e.limit) }

// reportProgress starts anew the deadline of the call that was given ctx.
func reportProgress(ctx context.Context) {
	if t, ok := ctx.Value(transferKey{}).(*transfer); ok {
		t.watchdog.Load().Moved()
	}
}

// await makes one call of a transfer. The call runs in a goroutine of its own because a file
// system heeds no context, so after an error it may still be running.
func await[T any](t *transfer, call func() (T, error)) (T, error) {
	waiting, watchdog := pace.Watch(t.ctx, t.limit, t.errStalled)
	defer watchdog.Stop()
	t.watchdog.Store(watchdog)

	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		t.callLock.Lock()
		defer t.callLock.Unlock()
		if t.ctx.Err() == nil {
			value, err := call()
			done <- result{value, err}
		}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-waiting.Done():
		cause := context.Cause(waiting)
		t.cancel(cause)
		var none T
		return none, cause
	}
}

// do is [await] for a call that returns no value.
func (t *transfer) do(call func() error) error {
	_, err := await(t, func() (struct{}, error) { return struct{}{}, call() })
	return err
}

// end cancels the transfer and calls release once no call is running. It does not wait for that,
// and closes the returned channel when it is done.
func (t *transfer) end(release func()) <-chan struct{} {
	t.cancel(nil)
	released := make(chan struct{})
	go func() {
		defer close(released)
		t.callLock.Lock()
		defer t.callLock.Unlock()
		release()
	}()
	return released
}

// request makes a single call to the bucket, with a deadline on its progress.
func request[T any](ctx context.Context, limit time.Duration, call func(context.Context) (T, error)) (T, error) {
	t := newTransfer(ctx, limit)
	defer t.cancel(nil)
	return await(t, func() (T, error) { return call(t.ctx) })
}

// perform is [request] for a call that returns no value.
func perform(ctx context.Context, limit time.Duration, call func(context.Context) error) error {
	_, err := request(ctx, limit, func(ctx context.Context) (struct{}, error) { return struct{}{}, call(ctx) })
	return err
}
