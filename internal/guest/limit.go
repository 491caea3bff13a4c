package guest

import (
	"context"
	"time"

	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

// withLimit is [context.WithTimeoutCause] for time in which the sandbox runs, and is not paused.
func withLimit(ctx context.Context, limit sandbox.Duration, cause error) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	ctx, _ = pace.Watch(ctx, time.Duration(limit), cause) // cancel stops it
	return ctx, cancel
}
