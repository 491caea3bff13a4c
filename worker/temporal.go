package worker

import (
	"cmp"
	"context"
	"log/slog"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"
	"google.golang.org/grpc"

	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/sandbox"
)

func (w *worker) dialTemporal() (_ dispatch.Client, err error) {
	if w.Temporal.HostPort == "" {
		if w.Temporal, err = envconfig.LoadDefaultClientOptions(); err != nil {
			return dispatch.Client{}, sandbox.CodeInvalid.Errorf("Temporal's configuration: %v", err)
		}
	}
	w.Temporal.HostPort = cmp.Or(w.Temporal.HostPort, client.DefaultHostPort)
	w.Temporal.Namespace = cmp.Or(w.Temporal.Namespace, client.DefaultNamespace)
	if w.Temporal.MetricsHandler == nil {
		w.Temporal.MetricsHandler = w.metrics.sdk
	}
	if w.Temporal.Logger == nil {
		w.Temporal.Logger = log.NewStructuredLogger(slog.New(quiet{w.Logger.Handler()}))
	}
	options := w.Temporal
	options.ConnectionOptions.DialOptions = append(
		[]grpc.DialOption{grpc.WithChainUnaryInterceptor(awaitHeartbeats)}, options.ConnectionOptions.DialOptions...)
	return dispatch.Dial(options, w.Token)
}

// quiet drops the SDK's chatter. A failed attempt at a step is only a warning.
type quiet struct{ slog.Handler }

func (q quiet) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && q.Handler.Enabled(ctx, level)
}

func (q quiet) WithAttrs(attrs []slog.Attr) slog.Handler { return quiet{q.Handler.WithAttrs(attrs)} }

func (q quiet) Handle(ctx context.Context, record slog.Record) error {
	if record.Message == "Activity error." {
		record.Level = slog.LevelWarn
		record.Message = "a step failed"
	}
	return q.Handler.Handle(ctx, record)
}
