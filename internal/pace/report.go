package pace

import (
	"context"
	"sync/atomic"
)

type reportKey struct{}

// Reporting returns a context in which work can [Say] how far it is, and a function that returns the latest report.
func Reporting(ctx context.Context) (context.Context, func() string) {
	var latest atomic.Pointer[string]
	latest.Store(new(""))
	return context.WithValue(ctx, reportKey{}, &latest), func() string { return *latest.Load() }
}

// Say tells whoever waits for the work how far it is. Outside a context from [Reporting] it does nothing.
func Say(ctx context.Context, progress string) {
	if latest, ok := ctx.Value(reportKey{}).(*atomic.Pointer[string]); ok {
		latest.Store(&progress)
	}
}
