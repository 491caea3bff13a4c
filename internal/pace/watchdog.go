package pace

import (
	"context"
	"sync/atomic"
	"time"
)

// Watchdog is a deadline on progress: work may take any time, so long as it keeps moving.
type Watchdog struct {
	moved  atomic.Bool
	cancel context.CancelCauseFunc
}

// checksPerLimit is how many times within its limit a watchdog looks for progress.
const checksPerLimit = 20

// Watch returns a context that ends with cause once limit has passed with no call to
// [Watchdog.Moved]. It counts ticks, so time in which this process was frozen does not count.
// With a limit of zero or less, it never ends by itself. The caller must call [Watchdog.Stop].
func Watch(ctx context.Context, limit time.Duration, cause error) (context.Context, *Watchdog) {
	ctx, cancel := context.WithCancelCause(ctx)
	watchdog := &Watchdog{cancel: cancel}
	if limit > 0 {
		go watchdog.watch(ctx, limit, cause)
	}
	return ctx, watchdog
}

func (d *Watchdog) watch(ctx context.Context, limit time.Duration, cause error) {
	tick := min(max(limit/checksPerLimit, time.Millisecond), time.Second)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var stalledFor time.Duration
	for stalledFor < limit {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		stalledFor += tick
		if d.moved.Swap(false) {
			stalledFor = 0
		}
	}
	d.cancel(cause)
}

// Moved starts the limit anew.
func (d *Watchdog) Moved() { d.moved.Store(true) }

// Stop ends the context.
func (d *Watchdog) Stop() { d.cancel(nil) }

// Write counts as progress, and drops the bytes.
func (d *Watchdog) Write(p []byte) (int, error) {
	d.Moved()
	return len(p), nil
}
