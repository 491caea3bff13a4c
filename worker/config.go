// Package worker runs respawn's workflows and activities for one host, and its HTTP API.
// It assembles the server from the parts under internal/server.
package worker

import (
	"cmp"
	"log/slog"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"

	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/internal/server/runtimes/docker"
	"github.com/respawn/respawn/sandbox"
)

// Runtime says what runs a worker's sandboxes.
type Runtime string

// The runtimes.
const (
	Docker Runtime = "docker"
	// Process runs each sandbox as local processes in a folder, with no isolation. It needs Linux.
	Process Runtime = "process"
	// Kubernetes runs each sandbox as a pod and two claims. All workers with the same Host are replicas of one pool.
	Kubernetes Runtime = "kubernetes"
)

// DefaultBaseImage is the default of [Config.BaseImage].
const DefaultBaseImage = docker.DefaultBase

// Config configures a worker. The zero value of each field means its default.
type Config struct {
	// Home holds the token, secrets.env and the default bucket. The default is $RESPAWN_HOME, or
	// respawn under the XDG state folder.
	Home string
	// Bucket is a file://, s3:// or gs:// URL. All the workers of an installation share it.
	Bucket string
	// Temporal says how to reach Temporal. With no HostPort, Temporal's environment configuration does.
	// If it has a MetricsHandler, the SDK's metrics go there, and not to the route /metrics.
	Temporal client.Options
	// TemporalUI is the URL that links to workflows start with.
	TemporalUI string
	// TemporalInProcess says that Temporal stops whenever this worker does. A client then gives up on
	// the worker after its patience, as it does on Temporal, and does not wait for it to come back.
	TemporalInProcess bool

	// Runtime is [Docker] by default.
	Runtime Runtime
	// Host names this worker's host, and must stay the same across restarts. The default is the machine's name,
	// or "kubernetes" on that runtime.
	Host string
	// HostTimeout is how long this worker, or a pod's node, may be away before its sandboxes resume elsewhere: 10 minutes.
	HostTimeout time.Duration
	// MaxRunning limits the sandboxes that have processes on this host.
	MaxRunning int
	// BaseImage is what the default image is built on, and Guest the path of respawn-guest.
	BaseImage, Guest string

	// CacheSize bounds the installs in the bucket, and those that are unpacked on this host: 50 GiB. Those that
	// sandboxes need are kept beyond it.
	CacheSize sandbox.Size
	// NoOverlays gives each sandbox a copy of its install, even where Docker could share one.
	NoOverlays bool
	// Cluster is for the runtime [Kubernetes].
	Cluster ClusterConfig

	// Listen is the HTTP API's address: by default a free loopback port, kept across restarts.
	// Advertise is the URL at which other workers reach it.
	Listen, Advertise string
	// TLSCert and TLSKey are the paths of PEM files, with which the API serves TLS. Renewed ones need no restart.
	TLSCert, TLSKey string
	// CAFile is the path of authorities to trust for the other workers' certificates, beside the system's.
	CAFile string
	// Token guards the HTTP API, and is the same for all workers. By default one is made and kept in Home.
	Token string
	// SecretCommand, if set, is a shell line that is asked for every secret.
	SecretCommand string
	// RequireGateway gives the gateway to each sandbox that is created through this worker, and starts none without it.
	RequireGateway bool

	// CheckpointEvery is the time between periodic checkpoints: 5 minutes.
	CheckpointEvery time.Duration
	// KeepTurns is how many checkpoints of each cause a sandbox keeps. By default every turn's is kept.
	KeepTurns int
	// SweepEvery is the time between sweeps, and the age at which an unused object is removed: an hour.
	SweepEvery time.Duration

	Logger *slog.Logger
	// Interceptors wrap the workflows and activities, as for tracing.
	Interceptors []interceptor.WorkerInterceptor
	// Ready, if set, is called with the API's URL once the worker takes requests.
	Ready func(url string)
}

// ClusterConfig says where and how pods are made. The cluster is found as kubectl finds it, or else is the one that the
// worker runs in.
type ClusterConfig struct {
	// Namespace is by default the kubeconfig's, or the worker's own.
	Namespace string
	// GatewayService is the Service of the chart's gateway, in that namespace: respawn-gateway.
	GatewayService string
	// StorageClass is by default the cluster's.
	StorageClass string
	// PodTemplate is the path of a Pod manifest that every pod starts from.
	PodTemplate string
	// DefaultImage is for specs that name none. Without it they are refused, since no image can be built.
	DefaultImage string
	// StartTimeout is how long a pod may wait for a node, its volumes and its image: 10 minutes.
	StartTimeout time.Duration
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// machineName returns the machine's name as a valid name for a host.
func machineName() string {
	// A machine with no name is "local".
	name, _ := os.Hostname()
	name = strings.Trim(notInName.ReplaceAllString(strings.ToLower(name), "-"), "-")
	const longest = 48
	return cmp.Or(name[:min(len(name), longest)], "local")
}

func (c Config) withDefaults() (Config, error) {
	c.Home = cmp.Or(c.Home, string(home.Default()))
	bucketInHome := url.URL{Scheme: "file", Path: home.Dir(c.Home).Path("bucket")}
	c.Bucket = cmp.Or(c.Bucket, bucketInHome.String())
	c.TemporalUI = strings.TrimSuffix(c.TemporalUI, "/")
	c.Runtime = cmp.Or(c.Runtime, Docker)
	if c.Runtime == Kubernetes {
		// A replica's machine is its pod, whose name changes.
		c.Host = cmp.Or(c.Host, string(Kubernetes))
		c.Cluster.StartTimeout = cmp.Or(c.Cluster.StartTimeout, 10*time.Minute)
	}
	c.Host = cmp.Or(c.Host, machineName())
	c.HostTimeout = cmp.Or(c.HostTimeout, 10*time.Minute)
	c.CacheSize = cmp.Or(c.CacheSize, 50<<30)
	c.Listen = cmp.Or(c.Listen, "127.0.0.1:0")
	c.CheckpointEvery = cmp.Or(c.CheckpointEvery, 5*time.Minute)
	c.SweepEvery = cmp.Or(c.SweepEvery, time.Hour)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c, c.validate()
}

func (c Config) validate() error {
	switch {
	case c.Runtime != Docker && c.Runtime != Kubernetes && c.Runtime != Process:
		return sandbox.CodeInvalid.Errorf("the runtime is docker, kubernetes or process, not %q", c.Runtime)
	case c.Runtime != Kubernetes && c.Cluster != ClusterConfig{}:
		return sandbox.CodeInvalid.Errorf("--kube-namespace, --kube-gateway, --storage-class, --pod-template, " +
			"--default-image and --start-timeout need --runtime kubernetes")
	case c.Runtime == Kubernetes && c.BaseImage != "":
		return sandbox.CodeInvalid.Errorf("no image can be built on Kubernetes: use --default-image, not --base-image")
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return sandbox.CodeInvalid.Errorf("--tls-cert and --tls-key go together; one file may be given for both")
	case c.TLSCert != "" && c.Advertise != "" && !strings.HasPrefix(c.Advertise, "https://"):
		return sandbox.CodeInvalid.Errorf("with --tls-cert, the URL of --advertise starts with https://")
	case c.Cluster.StartTimeout < 0:
		return sandbox.CodeInvalid.Errorf("the start timeout cannot be negative")
	case min(c.HostTimeout, c.CheckpointEvery, c.SweepEvery) < time.Second:
		return sandbox.CodeInvalid.Errorf(
			"the host timeout and the times between checkpoints and sweeps are a second or more")
	case c.MaxRunning < 0 || c.KeepTurns < 0 || c.CacheSize < 0:
		return sandbox.CodeInvalid.Errorf(
			"the numbers of running sandboxes and of kept turns, and the cache's size, cannot be negative")
	}
	return sandbox.ValidateName(c.Host)
}
