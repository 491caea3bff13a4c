// Package pace has the waits of loops that ask again, and the deadlines and reports of work that takes long.
package pace

import (
	"context"
	"time"
)

// Sleep returns early, with the cause, if ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Backoff paces a wait for something that usually comes at once, and may take hours.
type Backoff struct {
	Longest time.Duration
	last    time.Duration
}

// Sleep takes a few milliseconds at first, and half as long again each time.
func (b *Backoff) Sleep(ctx context.Context) error {
	b.last = min(max(b.last*3/2, 3*time.Millisecond), b.Longest)
	return Sleep(ctx, b.last)
}
