package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"go.temporal.io/sdk/interceptor"
	temporalworker "go.temporal.io/sdk/worker"

	"github.com/respawn/respawn/activities"
	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/httpapi"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/workflows"
)

// serve answers HTTP and polls Temporal, until ctx ends or one of them fails.
func (w *worker) serve(ctx context.Context, listener net.Listener, ownURL string) error {
	routes := &httpapi.Server{
		Service: w.service,
		Token:   w.Token,
		Metrics: w.metrics.handler(),
		Health:  w.health,
		Checks:  w.checks,
	}
	server := &http.Server{
		Handler:           routes.Handler(),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(w.Logger.Handler(), slog.LevelWarn),
	}
	defer server.Close()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	// The server and each of the two pollers may fail once.
	failed := make(chan error, 3)
	go func() { failed <- server.Serve(listener) }()

	pollers := w.pollers(func(err error) { failed <- err })
	defer w.leave(ctx, pollers)
	for _, poller := range pollers {
		if err := poller.Start(); err != nil {
			return fmt.Errorf("poll Temporal: %w", err)
		}
	}
	go w.fleet.KeepReporting(ctx)
	go w.wakeEntities(ctx)
	go w.engine.ConnectAll(ctx)
	go w.engine.KeepGateway(ctx)
	if w.engine.Pool != nil {
		go w.engine.MaintainPool(ctx)
	}
	w.Logger.Info("worker started", "host", w.Host, "api", ownURL, "runtime", w.Runtime, "version", api.Version())
	if w.Ready != nil {
		w.Ready(ownURL)
	}
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		stop(err)
		return err
	}
}

// pollers returns the SDK's workers for the shared task queue and for the host's own.
func (w *worker) pollers(onFatal func(error)) []temporalworker.Worker {
	// A node's timeout counts from when its cluster has noticed that it is silent.
	const timeToNotice = 3 * time.Minute
	ours := []interceptor.WorkerInterceptor{
		&activities.Interceptor{MaxOutage: w.HostTimeout + timeToNotice},
		&observer{log: w.Logger, metrics: w.metrics},
	}
	options := temporalworker.Options{
		Interceptors: append(ours, w.Interceptors...),
		// A turn holds a slot for as long as it lasts.
		MaxConcurrentActivityExecutionSize: 20_000,
		MaxConcurrentActivityTaskPollers:   4,
		MaxConcurrentWorkflowTaskPollers:   4,
		MaxHeartbeatThrottleInterval:       w.heartbeatInterval(),
		StickyScheduleToStartTimeout:       time.Second,
		DeadlockDetectionTimeout:           10 * time.Second,
		WorkerStopTimeout:                  time.Second,
		OnFatalError:                       onFatal,
	}
	shared := temporalworker.New(w.dispatch.Temporal, wire.TaskQueue, options)
	options.DisableWorkflowWorker = true
	own := temporalworker.New(w.dispatch.Temporal, wire.HostQueue(w.Host), options)

	implementations := activities.New(w.engine, w.fleet, w.dispatch, activities.Policy{
		CheckpointEvery: w.CheckpointEvery,
		KeepTurns:       w.KeepTurns,
		Grace:           w.SweepEvery,
		RecordsOutcomes: w.recordsOutcomes,
	})
	workflows.Register(shared)
	activities.Register(shared, implementations)
	activities.Register(own, implementations)
	return []temporalworker.Worker{shared, own}
}

// leave stops polling, and tells the other workers to place nothing here.
func (w *worker) leave(ctx context.Context, pollers []temporalworker.Worker) {
	var stopping sync.WaitGroup
	for _, poller := range pollers {
		stopping.Go(poller.Stop)
	}
	stopping.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	leaveErr := w.fleet.Leave(ctx)
	releaseErr := w.runtime.Release(ctx)
	if err := errors.Join(leaveErr, releaseErr); err != nil {
		w.Logger.Warn("cannot tidy up on the way out", "error", err)
	}
}
