package kubernetes

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// A cluster accepts a NetworkPolicy even if nothing enforces it, and one that does lets a new pod's first packets pass.
// A sandbox's image is the user's, and could lie about either, so only the workers' image is asked. The chart's canary
// says whether the cluster enforces policies. If it does, each new pod gets a guard: an init container that holds
// the user's image back until that pod is confined. The guard's status is the verdict that every replica reads.

const guardName = "respawn-guard"

const (
	// guardWait is how long a policy gets to take hold on a pod, in a cluster that is known to enforce policies.
	guardWait = 30 * time.Second
	// canarySettles is the age at which a canary that is not confined is taken for one that never will be.
	canarySettles = 10 * time.Second
	// enforcementLasts is how long the canary's word that it is confined is taken, since a blocked connection is slow to
	// fail. That risks nothing, as each guard checks again.
	enforcementLasts = 10 * time.Minute
)

// Confinement implements [runtimes.GatewayKeeper]. For the name "", it says what a new pod would have.
func (r *Runtime) Confinement(ctx context.Context, name string) (runtimes.Confinement, error) {
	if name == "" {
		report, err := r.askCanary(ctx)
		return confinedIf(report.isEnforced), err
	}
	pod, err := r.findPod(ctx, name)
	if r.stateOf(pod) == runtimes.Absent {
		return "", cmp.Or(err, errNotRunning)
	}
	guard := guardOutcome(pod)
	return confinedIf(isBehindGateway(pod) && guard != nil && guard.ExitCode == 0), nil
}

func confinedIf(isConfined bool) runtimes.Confinement {
	if isConfined {
		return runtimes.Confined
	}
	return runtimes.PolicyNotEnforced
}

func isBehindGateway(pod *corev1.Pod) bool { return pod.Labels[labelNetwork] == networkGateway }

func hasGuard(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(spec.InitContainers, func(c corev1.Container) bool { return c.Name == guardName })
}

// guardOutcome is nil for a pod that has no guard, or whose guard has not ended.
func guardOutcome(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	for _, status := range pod.Status.InitContainerStatuses {
		if status.Name == guardName {
			return status.State.Terminated
		}
	}
	return nil
}

// canaryReport is what the canary has shown of the cluster.
type canaryReport struct {
	gateway    gatewayAddresses
	canary     *corev1.Pod
	isEnforced bool
}

func (r *Runtime) askCanary(ctx context.Context) (canaryReport, error) {
	gateway, err := r.findGateway(ctx)
	if err != nil {
		return canaryReport{}, err
	}
	// A gateway that is not running explains itself better than the canary's failure to reach it would.
	if _, err := r.Gateways(ctx); err != nil {
		return canaryReport{}, err
	}
	canaries, err := r.awaitChartPods(ctx, roleCanary)
	if err != nil {
		return canaryReport{}, err
	}
	report := canaryReport{gateway: gateway, canary: &canaries[0], isEnforced: true}
	if r.wasEnforcedLately() {
		return report, nil
	}

	age := time.Since(ownStatus(report.canary).State.Running.StartedAt.Time)
	wait := min(max(canarySettles-age, 0), canarySettles)
	command := podCommand(report.canary, guestapi.PodAwaitConfinement, gateway.proxy, gateway.probe, wait.String())
	answer, err := r.ask(ctx, report.canary, nil, command...)
	switch {
	case err != nil:
		return canaryReport{}, err
	case answer == guestapi.PodNoGateway:
		return canaryReport{}, sandbox.CodeFailed.Errorf("the gateway runs, but the pod %s cannot reach it at %s; "+
			"check the cluster's network, and its other policies for namespace %s",
			report.canary.Name, gateway.proxy, r.Namespace)
	case answer == guestapi.PodDone:
		r.enforcedAt.Store(time.Now().Unix())
	default:
		report.isEnforced = false
	}
	return report, nil
}

func (r *Runtime) wasEnforcedLately() bool {
	return time.Since(time.Unix(r.enforcedAt.Load(), 0)) < enforcementLasts
}

// putBehindGateway changes a pod that is yet to be made.
func (r *Runtime) putBehindGateway(ctx context.Context, pod *corev1.Pod) error {
	pace.Say(ctx, "checking whether the cluster enforces policies")
	report, err := r.askCanary(ctx)
	if err != nil {
		return err
	}
	pod.Labels[labelNetwork] = networkGateway
	pod.Labels[labelGateway] = r.GatewayService
	// A program that ignores the proxy then fails at once, and does not wait for a resolver that it cannot reach.
	pod.Spec.DNSPolicy = corev1.DNSNone
	pod.Spec.DNSConfig = &corev1.PodDNSConfig{Nameservers: []string{"127.0.0.1"}}
	if report.isEnforced {
		gateway := report.gateway
		addGuard(pod, report.canary, guestapi.PodRequireConfinement, gateway.proxy, gateway.probe, guardWait.String())
	}
	return nil
}

// findProbeGuard returns the canary whose image is to guard the probe of another, which runs the user's shell too. It
// returns nil where a guard would only be a delay. Nothing here waits for the gateway, which the sandbox may not need.
func (r *Runtime) findProbeGuard(ctx context.Context, image string) (*corev1.Pod, error) {
	// The default image is the operator's, and the workers' image may not run on nodes of another architecture.
	if image == r.DefaultImage || r.arch() != runtime.GOARCH {
		return nil, nil
	}
	canaries, err := r.listChartPods(ctx, roleCanary)
	i := slices.IndexFunc(canaries, func(pod corev1.Pod) bool { return isServing(&pod) })
	if i < 0 {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, usualStart)
	defer cancel()
	if report, err := r.askCanary(ctx); err == nil && !report.isEnforced {
		return nil, nil
	}
	return &canaries[i], nil
}

// addGuard has a command of the canary's image run before all else in a pod.
func addGuard(pod, canary *corev1.Pod, command guestapi.PodCommand, args ...string) {
	i := slices.IndexFunc(canary.Spec.Containers, func(c corev1.Container) bool { return c.Name == ownContainer(canary) })
	trusted := canary.Spec.Containers[i]
	guard := corev1.Container{
		Name:            guardName,
		Image:           trusted.Image,
		ImagePullPolicy: trusted.ImagePullPolicy,
		Command:         podCommand(canary, command, args...),
		SecurityContext: trusted.SecurityContext,
		// A pod counts as the larger of the two, so this takes no more of a quota or a node.
		Resources:                pod.Spec.Containers[0].Resources,
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	pod.Spec.InitContainers = slices.Insert(pod.Spec.InitContainers, 0, guard)
	for _, secret := range canary.Spec.ImagePullSecrets {
		if !slices.Contains(pod.Spec.ImagePullSecrets, secret) {
			pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, secret)
		}
	}
}

// checkGuard fails for a pod whose guard has failed. The cluster may have changed, so the canary is then asked anew.
func (r *Runtime) checkGuard(pod *corev1.Pod) error {
	guard := guardOutcome(pod)
	if guard == nil || guard.ExitCode == 0 {
		return nil
	}
	r.enforcedAt.Store(0)
	return sandbox.CodeFailed.Errorf("the pod's guard on node %s has kept the sandbox from starting (%.300s); "+
		"check the network plugin there, and see: respawn doctor",
		pod.Spec.NodeName, cmp.Or(strings.TrimSpace(guard.Message), guard.Reason))
}
