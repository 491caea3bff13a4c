package pace

import (
	"context"
	"sync/atomic"
)

type reportKey struct{}

// Reporting returns a context in which work can [Say] how far it is, and what gives its last word.
func Reporting(ctx context.Context) (context.Context, func() string) {
	var said atomic.Pointer[string]
	said.Store(new(""))
	return context.WithValue(ctx, reportKey{}, &said), func() string { return *said.Load() }
}

// Say tells whoever waits for the work how far it is.
func Say(ctx context.Context, progress string) {
	if said, ok := ctx.Value(reportKey{}).(*atomic.Pointer[string]); ok {
		said.Store(&progress)
	}
}
