// Package pace has the pauses between the tries of a polling loop, and the deadlines and progress reports of work
// that takes long. The client, the server and the guest share it.
package pace

import (
	"context"
	"time"
)

// Sleep waits for d. If ctx ends first, it returns early with the cause.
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
	// Longest is the limit on one pause.
	Longest time.Duration
	last    time.Duration
}

// Sleep takes a few milliseconds at first, and half as long again each time.
func (b *Backoff) Sleep(ctx context.Context) error {
	b.last = min(max(b.last*3/2, 3*time.Millisecond), b.Longest)
	return Sleep(ctx, b.last)
}
