package worker

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"sync/atomic"

	_ "gocloud.dev/blob/gcsblob" // gs:// buckets
	_ "gocloud.dev/blob/s3blob"  // s3:// buckets

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/apitls"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/fleet"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/runtimes/docker"
	"github.com/respawn/respawn/internal/server/runtimes/kubernetes"
	"github.com/respawn/respawn/internal/server/runtimes/process"
	"github.com/respawn/respawn/internal/server/secrets"
	"github.com/respawn/respawn/internal/server/service"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/tokens"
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
	w := &worker{Config: config}
	if err := w.loadTLS(); err != nil {
		return err
	}
	listener, err := dir.Listen(ctx, "api", config.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	if w.certificate != nil {
		listener = w.certificate.Listen(listener)
	}
	ownURL, advertisedURL := config.addresses(listener)

	if err := w.connect(ctx); err != nil {
		return err
	}
	w.assemble(ctx, advertisedURL)
	defer w.disconnect()
	if err := w.checkDependencies(ctx); err != nil {
		return err
	}
	if err := w.prepareNamespace(ctx); err != nil {
		return err
	}
	// A worker runs even if its bucket is full, so that rm can make room.
	if err := w.fleet.Report(ctx); err != nil {
		w.Logger.Warn("cannot write the host's record", "error", err)
	}
	if err := dir.Write(home.URLFile, ownURL); err != nil {
		return err
	}
	return w.serve(ctx, listener, ownURL)
}

type worker struct {
	Config

	// These are set by loadTLS. The certificate is nil if the API has no TLS.
	certificate *apitls.Certificate
	peers       http.RoundTripper

	// These are set by connect.
	store    *store.Store
	runtime  runtimes.Runtime
	dispatch dispatch.Client
	metrics  *metrics

	// These are set by assemble.
	engine  *engine.Engine
	fleet   *fleet.Fleet
	service *service.Service

	// recordsOutcomes says that the namespace has the search attribute for an operation's outcome.
	recordsOutcomes bool
	// writableAt is when the bucket last took a probe, in Unix nanoseconds.
	writableAt atomic.Int64
}

// addresses returns the API's URL for this machine, and for others.
func (c Config) addresses(listener net.Listener) (own, advertised string) {
	prefix := c.scheme() + "://"
	ip, port, _ := net.SplitHostPort(listener.Addr().String())
	if !net.ParseIP(ip).IsUnspecified() {
		own = prefix + listener.Addr().String()
		return own, cmp.Or(c.Advertise, own)
	}
	// On a machine with no name, only --advertise can help.
	machine, _ := os.Hostname()
	return prefix + "127.0.0.1:" + port, cmp.Or(c.Advertise, prefix+net.JoinHostPort(machine, port))
}

// newRuntime is the one place that knows which runtime a worker has.
func (c Config) newRuntime(installation string) (runtimes.Runtime, error) {
	switch c.Runtime {
	case Process:
		return &process.Runtime{Dir: home.Dir(c.Home).Path("sandboxes", installation), Guest: c.Guest}, nil
	case Kubernetes:
		return kubernetes.New(kubernetes.Options{
			Installation:   installation,
			Namespace:      c.Cluster.Namespace,
			GatewayService: c.Cluster.GatewayService,
			StorageClass:   c.Cluster.StorageClass,
			PodTemplate:    c.Cluster.PodTemplate,
			DefaultImage:   c.Cluster.DefaultImage,
			Guest:          c.Guest,
			NodeTimeout:    c.HostTimeout,
			StartTimeout:   c.Cluster.StartTimeout,
			Logger:         c.Logger,
		})
	default:
		return docker.New(docker.Options{
			Installation: installation,
			Guest:        c.Guest,
			BaseImage:    c.BaseImage,
			NoOverlays:   c.NoOverlays,
			Logger:       c.Logger,
		})
	}
}

// connect opens the bucket, the runtime and Temporal. If it fails, none of them is left open.
func (w *worker) connect(ctx context.Context) (err error) {
	if w.store, err = store.Open(ctx, w.Bucket); err != nil {
		return err
	}
	if w.runtime, err = w.newRuntime(w.store.Installation()); err != nil {
		return errors.Join(err, w.store.Close())
	}
	w.metrics = newMetrics(w.store.BytesWritten, w.Logger)
	if w.dispatch, err = w.dialTemporal(); err != nil {
		return errors.Join(err, w.metrics.stopSDK.Close(), w.store.Close())
	}
	return nil
}

// assemble builds the server's parts, each on those before it.
func (w *worker) assemble(ctx context.Context, advertisedURL string) {
	resolver := secrets.Resolver{File: home.Dir(w.Home).Path("secrets.env"), Command: w.SecretCommand}
	guests := &runtimes.Guests{Runtime: w.runtime}
	pool, _ := w.runtime.(runtimes.Pool)
	namedTokens := &tokens.Registry{Bucket: w.store}
	w.engine = &engine.Engine{
		Host:      w.Host,
		Grace:     w.SweepEvery,
		CacheSize: w.CacheSize,
		Store:     w.store,
		Runtime:   guests,
		Gateways:  runtimes.NewGateways(w.runtime, gatewayConfig),
		Pool:      pool,
		Secrets:   resolver,
		Grants:    namedTokens.Grants,
		Token:     w.Token,
		Log:       w.Logger,

		RequireGateway: w.RequireGateway,
	}
	w.fleet = fleet.New(fleet.Config{
		Host:       w.Host,
		URL:        advertisedURL,
		Token:      w.Token,
		Transport:  w.peers,
		Timeout:    w.HostTimeout,
		MaxRunning: w.MaxRunning,
		Store:      w.store,
		Engine:     w.engine,
		Polls:      w.dispatch,
		Pool:       pool,
		Log:        w.Logger,
	})
	w.service = &service.Service{
		Info: api.Info{
			Version:           api.Version(),
			Host:              w.Host,
			TemporalAddress:   w.Temporal.HostPort,
			TemporalNamespace: w.Temporal.Namespace,
			TemporalUI:        w.TemporalUI,
			TemporalInProcess: w.TemporalInProcess,
		},
		Temporal: w.dispatch,
		Store:    w.store,
		Secrets:  resolver,
		Engine:   w.engine,
		Fleet:    w.fleet,
		Tokens:   namedTokens,
		Log:      w.Logger,
	}
	guests.OnConnect = func(container string, guest *guestapi.Client) { w.service.RecordOwnTurns(ctx, container, guest) }
	guests.OnStall = func(container string) { w.engine.StopStalled(ctx, container) }
}

// disconnect reports no errors, since every write has been waited for.
func (w *worker) disconnect() {
	w.engine.Runtime.Close()
	w.engine.Gateways.Close()
	w.dispatch.Temporal.Close()
	_ = w.metrics.stopSDK.Close()
	_ = w.store.Close()
}
