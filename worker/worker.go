package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/interceptor"
	temporalworker "go.temporal.io/sdk/worker"
	_ "gocloud.dev/blob/gcsblob" // gs:// buckets
	_ "gocloud.dev/blob/s3blob"  // s3:// buckets

	"github.com/respawn/respawn/activities"
	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/httpapi"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/runtimes/docker"
	"github.com/respawn/respawn/internal/server/runtimes/process"
	"github.com/respawn/respawn/internal/server/secrets"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/starter"
	"github.com/respawn/respawn/workflows"
)

// Run serves until ctx ends. It leaves sandboxes running, and operations in flight for the next worker.
func Run(ctx context.Context, config Config) error {
	config, err := config.withDefaults()
	if err != nil {
		return err
	}
	dir := home.Dir(config.Home)
	unlock, err := dir.Lock("worker")
	if err != nil {
		return err
	}
	defer unlock()
	if config.Token, err = dir.Token(config.Token); err != nil {
		return err
	}
	listener, err := dir.Listen(ctx, "api", config.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	own, advertised := addresses(listener, config.Advertise)

	w := &worker{Config: config}
	closeAll, err := w.connect(ctx, advertised)
	if err != nil {
		return err
	}
	defer closeAll()
	if err := w.mustWork(ctx); err != nil {
		return err
	}
	if err := w.prepareNamespace(ctx); err != nil {
		return err
	}
	if err := w.host.Report(ctx, false); err != nil { // with a full bucket it must still run, so that rm can make room
		w.Logger.Warn("cannot write the host's record", "error", err)
	}
	if err := dir.Write(home.URLFile, own); err != nil {
		return err
	}
	return w.serve(ctx, listener, own)
}

type worker struct {
	Config
	host    *engine.Host
	engine  hostRuntime
	metrics *metrics
	// recordsOutcomes says that the namespace has the search attribute for an operation's outcome.
	recordsOutcomes bool
	// writableAt is when the bucket last took a probe, in Unix nanoseconds.
	writableAt atomic.Int64
}

// hostRuntime is a runtime that can say which guest it would use.
type hostRuntime interface {
	runtimes.Runtime
	FindGuest(ctx context.Context) (string, error)
}

// addresses returns the API's URL for this machine, and for others.
func addresses(listener net.Listener, advertise string) (own, advertised string) {
	ip, port, _ := net.SplitHostPort(listener.Addr().String())
	if !net.ParseIP(ip).IsUnspecified() {
		own = "http://" + listener.Addr().String()
		return own, cmp.Or(advertise, own)
	}
	machine, _ := os.Hostname() // with no name, only --advertise can help
	return "http://127.0.0.1:" + port, cmp.Or(advertise, "http://"+net.JoinHostPort(machine, port))
}

func (w *worker) newEngine(installation string) (hostRuntime, error) {
	if w.Runtime == Process {
		return &process.Runtime{Dir: home.Dir(w.Home).Path("sandboxes", installation), Guest: w.Guest}, nil
	}
	return docker.New(docker.Options{Installation: installation, Guest: w.Guest, BaseImage: w.BaseImage, Logger: w.Logger})
}

// connect opens the bucket, the engine and Temporal.
func (w *worker) connect(ctx context.Context, advertised string) (closeAll func(), err error) {
	bucket, err := store.Open(ctx, w.Bucket)
	if err != nil {
		return nil, err
	}
	w.host = &engine.Host{
		Name: w.Host, URL: advertised, Timeout: w.HostTimeout, MaxRunning: w.MaxRunning, Store: bucket, Log: w.Logger,
		Token: w.Token, Grace: w.SweepEvery,
		Secrets: secrets.Resolver{File: home.Dir(w.Home).Path("secrets.env"), Command: w.SecretCommand},
	}
	if w.engine, err = w.newEngine(bucket.Installation()); err == nil {
		w.host.Ops, err = w.dialTemporal()
	}
	if err != nil {
		return nil, errors.Join(err, bucket.Close())
	}
	w.metrics = newMetrics(bucket.BytesWritten)
	w.host.Runtime = &runtimes.Guests{
		Runtime:   w.engine,
		OnConnect: func(container string, guest *guestapi.Client) { w.host.WatchOwnTurns(ctx, container, guest) },
		OnStall:   func(container string) { w.host.StopStalled(ctx, container) },
	}
	return func() {
		w.host.Runtime.Close()
		w.host.Ops.Temporal.Close()
		_ = bucket.Close() // every write has been waited for
	}, nil
}

func (w *worker) serve(ctx context.Context, listener net.Listener, own string) error {
	routes := &httpapi.Server{
		Host: w.host, Token: w.Token, Metrics: w.metrics.Handler, Checks: w.checks,
		Starter: starter.New(starter.Config{URL: own, Token: w.Token, Temporal: w.host.Ops.Temporal}),
		Info: api.Info{
			Version: api.Version(), Host: w.Host, TemporalAddress: w.Temporal.HostPort, TemporalNamespace: w.Temporal.Namespace, TemporalUI: w.TemporalUI,
		},
	}
	server := &http.Server{Handler: routes.Handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	defer server.Close()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	failed := make(chan error, 3)
	go func() { failed <- server.Serve(listener) }()

	pollers := w.pollers(func(err error) { failed <- err })
	defer w.leave(ctx, pollers)
	for _, poller := range pollers {
		if err := poller.Start(); err != nil {
			return fmt.Errorf("poll Temporal: %w", err)
		}
	}
	go w.host.StayPresent(ctx)
	go w.wakeEntities(ctx)
	go w.host.ConnectAll(ctx)
	w.Logger.Info("worker started", "host", w.Host, "api", own, "runtime", w.Runtime, "version", api.Version())
	if w.Ready != nil {
		w.Ready(own)
	}
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		stop(err)
		return err
	}
}

// pollers returns the workers for the shared task queue and for the host's own.
func (w *worker) pollers(onFatal func(error)) []temporalworker.Worker {
	options := temporalworker.Options{
		Interceptors: slices.Concat([]interceptor.WorkerInterceptor{&activities.Interceptor{}, &observer{log: w.Logger, metrics: w.metrics}}, w.Interceptors),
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
	shared := temporalworker.New(w.host.Ops.Temporal, wire.TaskQueue, options)
	options.DisableWorkflowWorker = true
	own := temporalworker.New(w.host.Ops.Temporal, wire.HostQueue(w.Host), options)

	acts := activities.New(w.host, activities.Policy{
		CheckpointEvery: w.CheckpointEvery, KeepTurns: w.KeepTurns, Grace: w.SweepEvery, RecordsOutcomes: w.recordsOutcomes,
	})
	workflows.Register(shared)
	activities.Register(shared, acts)
	activities.Register(own, acts)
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
	if err := errors.Join(w.host.Report(ctx, true), w.engine.Release(ctx)); err != nil {
		w.Logger.Warn("cannot tidy up on the way out", "error", err)
	}
}
