package engine

import (
	"context"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
)

// forImageOf returns the context for a call in which the runtime may run a sandbox's image outside that sandbox.
func forImageOf(ctx context.Context, record records.Sandbox) context.Context {
	if isBehindGateway(record) {
		return runtimes.WithUntrustedImage(ctx)
	}
	return ctx
}

func (e *Engine) describeSpecImage(ctx context.Context, record records.Sandbox) (string, error) {
	return e.Runtime.DescribeImage(forImageOf(ctx, record), record.Settings.Spec.Image)
}
