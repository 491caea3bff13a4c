package guest

import (
	"context"
	"time"

	"github.com/respawn/respawn/sandbox"
)

// withLimit is [context.WithTimeoutCause] for time in which the sandbox runs: it counts ticks, and
// a frozen process misses them.
func withLimit(ctx context.Context, limit sandbox.Duration, cause error) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if limit <= 0 {
		return ctx, cancel
	}
	go func() {
		tick := min(max(time.Duration(limit)/20, time.Millisecond), time.Second)
		ticker := time.NewTicker(tick)
		defer ticker.Stop()
		for left := time.Duration(limit); left > 0; left -= tick {
			select {
			case <-ticker.C:
			case <-ctx.Done():
				return
			}
		}
		cancel(cause)
	}()
	return ctx, cancel
}
