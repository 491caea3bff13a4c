package cli

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/respawn/respawn/internal/client/gc"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/worker"
)

// workerFlags is a worker's configuration, from flags or else from RESPAWN_* variables.
type workerFlags struct {
	config    worker.Config
	logFormat string
}

func addWorkerFlags(command *cobra.Command) *workerFlags {
	f := &workerFlags{}
	c := &f.config
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&c.Bucket, "bucket", "",
		"a file://, s3:// or gs:// `URL` (default: a folder in RESPAWN_HOME)")
	flags.StringVar((*string)(&c.Runtime), "runtime", string(worker.Docker),
		"docker, kubernetes, or process for a first look with no isolation")
	flags.StringVar(&c.Host, "host", "",
		"this host's or pool's `name`, the same at every start (default: the machine's, kubernetes, or local for dev)")
	flags.DurationVar(&c.HostTimeout, "host-timeout", 10*time.Minute,
		"how long this worker, or a node, may be away before its sandboxes resume elsewhere")
	flags.StringVar(&c.Listen, "listen", "",
		"the HTTP API's `address` (default: a free loopback port, kept across restarts)")
	flags.StringVar(&c.Advertise, "advertise", "",
		"the `URL` at which other workers reach this one")
	flags.StringVar(&c.TLSCert, "tls-cert", "",
		"serve the API over TLS, with the certificate in this PEM `file`; a renewed one needs no restart")
	flags.StringVar(&c.TLSKey, "tls-key", "",
		"the PEM `file` with that certificate's key")
	flags.StringVar(&c.CAFile, "ca-file", "",
		"a PEM `file` of private authorities to trust for the other workers' certificates")
	flags.BoolVar(&c.RequireGateway, "require-gateway", false,
		"put every new sandbox behind the gateway, and start none without it")
	flags.IntVar(&c.MaxRunning, "max-running", 0,
		"limit the sandboxes that have processes; the one idle longest gives way")
	flags.StringVar(&c.SecretCommand, "secret-command", "",
		"a shell `line` that is asked for every secret")
	flags.StringVar(&c.BaseImage, "base-image", "",
		"the `image` that the default one is built on (default "+worker.DefaultBaseImage+")")
	flags.StringVar(&c.Guest, "guest", "",
		"the `path` of respawn-guest (default: beside respawn, or on the PATH)")
	flags.Var(textFlag{value: &c.CacheSize, typeName: "size"}, "cache-size",
		"limit the cached installs, in the bucket and on this host (default 50GiB)")
	flags.BoolVar(&c.NoOverlays, "no-overlays", false,
		"give each sandbox a copy of its install, where Docker would share one")
	addClusterFlags(flags, &c.Cluster)
	flags.DurationVar(&c.CheckpointEvery, "checkpoint-every", 5*time.Minute,
		"the time between periodic checkpoints")
	flags.IntVar(&c.KeepTurns, "keep-turns", 0,
		"keep the checkpoints of only this many turns a sandbox (default: all)")
	flags.DurationVar(&c.SweepEvery, "sweep-every", time.Hour,
		"the time between sweeps for orphans")
	flags.StringVar(&f.logFormat, "log-format", "text",
		"text or json")
	return f
}

func addClusterFlags(flags *pflag.FlagSet, c *worker.ClusterConfig) {
	flags.StringVar(&c.Namespace, "kube-namespace", "",
		"the Kubernetes `namespace` for pods and claims (default: the kubeconfig's, or the worker's own)")
	flags.StringVar(&c.GatewayService, "kube-gateway", "",
		"the `service` of the chart's gateway, in that namespace (default respawn-gateway)")
	flags.StringVar(&c.StorageClass, "storage-class", "",
		"the `class` of the claims (default: the cluster's)")
	flags.StringVar(&c.PodTemplate, "pod-template", "",
		"a `file` with a Pod manifest that every pod starts from")
	flags.StringVar(&c.DefaultImage, "default-image", "",
		"on Kubernetes, the `image` of a sandbox whose spec names none")
	flags.DurationVar(&c.StartTimeout, "start-timeout", 0,
		"how long a pod may wait for a node, its volumes and its image (default 10m)")
}

func (f *workerFlags) read(command *cobra.Command) (_ worker.Config, err error) {
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		variable := "RESPAWN_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(variable); value != "" && !flag.Changed && flag.Value.Set(value) != nil {
			err = sandbox.CodeInvalid.Errorf("%s: %q is not a valid %s", variable, value, flag.Value.Type())
		}
	})
	f.config.Token = os.Getenv("RESPAWN_TOKEN")
	f.config.Runtime = worker.Runtime(strings.ToLower(string(f.config.Runtime)))
	// Kubernetes' library would print a line in a format of its own for every stream that is cut.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	switch strings.ToLower(f.logFormat) {
	case "text":
		f.config.Logger = slog.New(slog.NewTextHandler(os.Stderr, nil))
	case "json":
		f.config.Logger = slog.New(slog.NewJSONHandler(os.Stderr, nil))
	default:
		err = sandbox.CodeInvalid.Errorf("--log-format is text or json")
	}
	return f.config, err
}

const variablesNote = "\n\nEach flag can be set by a variable, as --max-running is by RESPAWN_MAX_RUNNING."

func (a *app) worker() *cobra.Command {
	command := &cobra.Command{
		Use:   "worker",
		Short: "Run a worker for an existing Temporal",
		Long: "Run a worker for this machine's Docker engine, or for a Kubernetes namespace. Temporal is found through\n" +
			"TEMPORAL_ADDRESS and Temporal's other variables. All the workers of an installation share a bucket and\n" +
			"RESPAWN_TOKEN." + variablesNote,
		Example:           "  TEMPORAL_ADDRESS=temporal:7233 respawn worker --bucket s3://respawn --listen :7280",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := addWorkerFlags(command)
	command.Flags().StringVar(&flags.config.TemporalUI, "temporal-ui", "",
		"the `URL` of the Temporal UI, for links to workflows")
	command.RunE = run(func(ctx context.Context, _ []string) error {
		config, err := flags.read(command)
		if err != nil {
			return err
		}
		gc.Set(gc.Worker)
		config.Ready = func(api string) { a.stdout.Printf("ready: API at %s\n", api) }
		return worker.Run(ctx, config)
	})
	return command
}
