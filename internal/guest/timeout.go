package guest

import (
	"context"
	"time"

	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

// withRunningTimeout is like [context.WithTimeoutCause], but time in which the sandbox is paused does not count.
func withRunningTimeout(ctx context.Context, timeout sandbox.Duration, cause error) (context.Context, func()) {
	ctx, watchdog := pace.Watch(ctx, time.Duration(timeout), cause)
	return ctx, watchdog.Stop
}
