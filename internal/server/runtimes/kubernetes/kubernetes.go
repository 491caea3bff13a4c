// Package kubernetes runs each sandbox as a pod with two claims, in one namespace. It is part of the server.
//
// Any number of workers may use one namespace, so all that they must agree on is in the cluster: a pod's state is an
// annotation, and locks are Leases. Start with start.go, and see [guestapi.PodCommand] for what happens inside a pod.
package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// These labels are on what respawn makes. The chart's policies select pods by labelNetwork.
const (
	labelInstallation = "respawn.installation"
	labelSandbox      = "respawn.sandbox"
	labelRole         = "respawn.role"
	labelNetwork      = "respawn.network"
	// labelGateway has the name of a gateway's Service. It is on that gateway's pod, and on those behind it.
	labelGateway = "respawn.gateway"
)

// networkGateway is the labelNetwork of a pod that is behind a gateway.
const networkGateway = "gateway"

// role is what a pod is for.
type role string

const (
	roleSandbox role = "sandbox"
	roleHelper  role = "helper"
	// roleProbe is for what belongs to no sandbox, and is made to find something out.
	roleProbe role = "probe"

	// The chart makes the pods of these two, and names the container of each after its role. No template can give
	// one of them to a sandbox.
	roleGateway role = "gateway"
	// roleCanary is for a pod that is behind the gateway and does nothing, so that it can be asked what it reaches.
	roleCanary role = "canary"
)

// Options configures the runtime.
type Options struct {
	Installation string
	// Kubeconfig is a file. By default the cluster is found as kubectl finds it, or else is the one that this runs in.
	Kubeconfig string
	// Namespace is by default the kubeconfig's, or this pod's.
	Namespace string
	// StorageClass is "" for the cluster's default.
	StorageClass string
	// PodTemplate is the path of a Pod manifest that every pod starts from, or "".
	PodTemplate string
	// DefaultImage is for specs that name none. It may be "".
	DefaultImage string
	// GatewayService is the name of the chart's Service for the gateway. By default it is [DefaultGatewayService].
	GatewayService string
	// Guest is the guest binary; by default it is looked for.
	Guest string
	// NodeTimeout is how long a pod may be unreachable before it is given up, with its claims.
	NodeTimeout time.Duration
	// StartTimeout is how long a pod may wait for a node, its volumes and its image.
	StartTimeout time.Duration
	// Logger may be nil.
	Logger *slog.Logger
}

// Runtime implements [runtimes.Runtime] and [runtimes.Pool].
type Runtime struct {
	Options
	runtimes.KeepsNoInstalls

	config   *rest.Config
	core     coreclient.CoreV1Interface
	pods     coreclient.PodInterface
	claims   coreclient.PersistentVolumeClaimInterface
	leases   coordinationclient.LeaseInterface
	reviews  authorizationclient.SelfSubjectAccessReviewInterface
	template *corev1.Pod
	// probedImages has a *probedImage by an image's name.
	probedImages sync.Map
	contact      contact
	// enforcedAt is when the canary was last found confined, in Unix seconds.
	enforcedAt atomic.Int64
}

var (
	_ runtimes.Runtime       = (*Runtime)(nil)
	_ runtimes.Pool          = (*Runtime)(nil)
	_ runtimes.GatewayKeeper = (*Runtime)(nil)
)

// New reads the kubeconfig and the template. It does not call the cluster.
func New(options Options) (*Runtime, error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.GatewayService = cmp.Or(options.GatewayService, DefaultGatewayService)
	if len(validation.IsDNS1035Label(options.GatewayService)) > 0 {
		return nil, sandbox.CodeInvalid.Errorf("--kube-gateway: %.80q is not the name of a Service, such as %s",
			options.GatewayService, DefaultGatewayService)
	}
	template, err := readTemplate(options.PodTemplate)
	if err != nil {
		return nil, err
	}
	r := &Runtime{Options: options, template: template}
	r.contact.noteAway()
	if err := r.loadConfig(); err != nil {
		return nil, sandbox.CodeInvalid.Errorf("the cluster's configuration: %v", err)
	}
	if err := r.makeClients(); err != nil {
		return nil, sandbox.CodeInvalid.Errorf("the cluster's configuration: %v", err)
	}
	return r, nil
}

// requestTimeout bounds each call to the API, but not a stream.
const requestTimeout = 10 * time.Second

func (r *Runtime) loadConfig() (err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = r.Kubeconfig
	rules.MigrationRules = nil
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	r.config, err = loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("there is none: set KUBECONFIG, or run the worker in a pod with a service account")
	}
	if err != nil {
		return err
	}
	// The library's default is five requests a second, which one sandbox's start would use up.
	r.config.QPS = 200
	r.config.Burst = 400
	r.config.Timeout = requestTimeout
	r.config.UserAgent = "respawn"
	r.config.WarningHandler = rest.NoWarnings{}
	if r.Namespace == "" {
		r.Namespace, _, err = loader.Namespace()
	}
	return err
}

func (r *Runtime) makeClients() error {
	core, coreErr := coreclient.NewForConfig(r.config)
	coordination, coordinationErr := coordinationclient.NewForConfig(r.config)
	authorization, authorizationErr := authorizationclient.NewForConfig(r.config)
	if err := cmp.Or(coreErr, coordinationErr, authorizationErr); err != nil {
		return err
	}
	r.core = core
	r.pods = core.Pods(r.Namespace)
	r.claims = core.PersistentVolumeClaims(r.Namespace)
	r.leases = coordination.Leases(r.Namespace)
	r.reviews = authorization.SelfSubjectAccessReviews()
	return nil
}

// Capabilities implements [runtimes.Runtime].
func (r *Runtime) Capabilities() runtimes.Capabilities {
	return runtimes.Capabilities{
		CanFreeze:        true,
		CanHalt:          true,
		HasDefaultImage:  r.DefaultImage != "",
		NoSnapshotReason: "a pod cannot be saved as an image; put the packages in install.sh, or in an image of your own",
	}
}

// Ping implements [runtimes.Runtime].
func (r *Runtime) Ping(ctx context.Context) error {
	_, err := r.pods.List(ctx, metav1.ListOptions{Limit: 1})
	return r.explain(ctx, err)
}

// FindGuest returns the guest binary for the nodes that pods are sent to.
func (r *Runtime) FindGuest(context.Context) (string, error) {
	return runtimes.FindGuest(r.Guest, r.arch(), true)
}

// arch is the architecture that the template selects, or else the worker's own.
func (r *Runtime) arch() string {
	return cmp.Or(r.template.Spec.NodeSelector[corev1.LabelArchStable], runtime.GOARCH)
}

// Snapshot implements [runtimes.Runtime].
func (r *Runtime) Snapshot(context.Context, string, string, string) error {
	return errors.ErrUnsupported
}

func (r *Runtime) owns(object metav1.Object) bool {
	installation, isLabelled := object.GetLabels()[labelInstallation]
	return isLabelled && installation == r.Installation
}

// having selects those of the installation's objects that have a label with a value, or with any for "".
func (r *Runtime) having(label, value string) metav1.ListOptions {
	selector := labels.Set{labelInstallation: r.Installation}.String() + "," + label
	if value != "" {
		selector += "=" + value
	}
	return metav1.ListOptions{LabelSelector: selector}
}

// exactly limits a deletion to the object that was seen, and not a later one of its name.
func exactly(object metav1.Object) metav1.DeleteOptions {
	return metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(object.GetUID()))}
}
