package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

// The chart runs the gateway, and Kubernetes replaces it. This file only finds it.

// DefaultGatewayService is the Service of a release that is named respawn.
const DefaultGatewayService = "respawn-gateway"

// chartPodWait is how long one of the chart's pods gets to be replaced.
const chartPodWait = 45 * time.Second

// gatewayAddresses are those of the gateway's Service. They have its cluster IP, since a sandbox has no DNS.
type gatewayAddresses struct{ proxy, probe string }

// GatewayRoute implements [runtimes.GatewayKeeper].
func (r *Runtime) GatewayRoute(ctx context.Context) (guestapi.GatewayRoute, error) {
	addresses, err := r.findGateway(ctx)
	if err != nil {
		return guestapi.GatewayRoute{}, err
	}
	return guestapi.GatewayRoute{Listen: guestapi.ProxyAddress, Network: "tcp", Address: addresses.proxy}, nil
}

// Gateways implements [runtimes.GatewayKeeper]. The names are those of pods. One that is not yet ready is among them,
// so that it may have its rules before the Service leads to it.
func (r *Runtime) Gateways(ctx context.Context) ([]string, error) {
	pods, err := r.awaitChartPods(ctx, roleGateway)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, pod := range pods {
		if err := r.adoptGateway(ctx, &pod); err != nil {
			return nil, err
		}
		names = append(names, pod.Name)
	}
	return names, nil
}

// DialGateway implements [runtimes.GatewayKeeper]. The stream is an exec, so secrets cross no pod's network.
func (r *Runtime) DialGateway(ctx context.Context, name string) (io.ReadWriteCloser, error) {
	pods, err := r.listChartPods(ctx, roleGateway)
	i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Name == name && isServing(&pod) })
	if i < 0 {
		return nil, cmp.Or(err, fmt.Errorf("the gateway's pod %s is not running", name))
	}
	return r.openStream(ctx, &pods[i], guestapi.PodDialGateway)
}

func (r *Runtime) findGateway(ctx context.Context) (gatewayAddresses, error) {
	service, err := r.core.Services(r.Namespace).Get(ctx, r.GatewayService, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return gatewayAddresses{}, r.errNoGateway("has no Service " + r.GatewayService)
	}
	if err != nil {
		return gatewayAddresses{}, finalIfRefused(r.explain(ctx, err))
	}
	addresses := gatewayAddresses{proxy: addressOf(service, "proxy"), probe: addressOf(service, "probe")}
	if addresses.proxy == "" || addresses.probe == "" || service.Spec.Selector[labelRole] != string(roleGateway) {
		return gatewayAddresses{}, r.errNoGateway("has a Service " + r.GatewayService + " that is not a gateway's")
	}
	return addresses, nil
}

// addressOf returns "" for a port that the Service lacks.
func addressOf(service *corev1.Service, portName string) string {
	for _, port := range service.Spec.Ports {
		if port.Name == portName {
			return net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(int(port.Port)))
		}
	}
	return ""
}

func (r *Runtime) errNoGateway(finding string) error {
	return sandbox.CodeFailed.Errorf("the gateway is not installed: namespace %s %s; install the chart with its "+
		"image set and gateway.enabled, or name another release's Service with the worker's --kube-gateway",
		r.Namespace, finding)
}

func (r *Runtime) listChartPods(ctx context.Context, purpose role) ([]corev1.Pod, error) {
	selector := fmt.Sprintf("%s=%s,%s=%s", labelGateway, r.GatewayService, labelRole, purpose)
	listed, err := r.pods.List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, r.explain(ctx, err)
	}
	return listed.Items, nil
}

func isServing(pod *corev1.Pod) bool {
	return isRunning(pod) && pod.DeletionTimestamp == nil && !isMarkedUnreachable(pod)
}

// awaitChartPods returns those of a role that are serving, and at least one.
func (r *Runtime) awaitChartPods(ctx context.Context, purpose role) ([]corev1.Pod, error) {
	began := time.Now()
	for {
		pods, err := r.listChartPods(ctx, purpose)
		if err != nil {
			return nil, err
		}
		serving := slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return !isServing(&pod) })
		if len(serving) > 0 {
			return serving, nil
		}
		if _, err := r.findGateway(ctx); err != nil {
			return nil, err
		}
		reason := whyNoneServes(pods)
		if time.Since(began) > chartPodWait {
			return nil, sandbox.CodeFailed.Errorf("the chart's %s is not running: %s; see: kubectl --namespace %s "+
				"describe replicasets,pods --selector %s=%[1]s", purpose, reason, r.Namespace, labelRole)
		}
		pace.Say(ctx, fmt.Sprintf("waiting for the %s: %s", purpose, reason))
		if err := pace.Sleep(ctx, max(pollInterval(began), 200*time.Millisecond)); err != nil {
			return nil, err
		}
	}
}

func whyNoneServes(pods []corev1.Pod) string {
	if len(pods) == 0 {
		return "it has no pod"
	}
	newest := slices.MaxFunc(pods, func(a, b corev1.Pod) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	waiting := cmp.Or(ownStatus(&newest).State.Waiting, &corev1.ContainerStateWaiting{})
	unscheduled := conditionOf(&newest, corev1.PodScheduled).Message
	return fmt.Sprintf("%.300s", cmp.Or(waiting.Message, waiting.Reason, unscheduled, "its pod is being replaced"))
}
