package kubernetes

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

// A guard is an init container of the workers' image. It holds a user's image back until the pod's policy has taken
// hold, and fails the pod if that does not come. Its status is the verdict that every replica reads.

const guardName = "respawn-guard"

// guardWait is how long a policy gets to take hold on a pod, in a cluster that is known to enforce policies.
const guardWait = 30 * time.Second

// putBehindGateway changes the pod of a sandbox or a builder, which is yet to be made.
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

// guardIsolation changes a helper or a probe, which is yet to be made and is to have no network. A helper is how files
// are saved, so neither this nor its guard needs the gateway to run.
func (r *Runtime) guardIsolation(ctx context.Context, pod *corev1.Pod) error {
	canaries, err := r.listChartPods(ctx, roleCanary)
	if err != nil {
		return err
	}
	if len(canaries) == 0 && !r.mayHaveGateway(ctx) {
		// It has been uninstalled, and with it the only image that could be a guard.
		return nil
	}
	serving, err := r.awaitChartPods(ctx, roleCanary)
	if sandbox.CodeOf(err) == sandbox.CodeFailed && len(canaries) > 0 {
		// A canary that cannot start gives no verdict, but still names the image.
		addGuard(pod, &canaries[0], guestapi.PodRequireIsolation, guardWait.String())
		return nil
	}
	if err != nil {
		return err
	}
	canary := &serving[0]
	command := podCommand(canary, guestapi.PodAwaitIsolation, timeToSettle(canary).String())
	answer, err := r.ask(ctx, canary, nil, command...)
	if answer == guestapi.PodDone {
		addGuard(pod, canary, guestapi.PodRequireIsolation, guardWait.String())
	}
	return err
}

// mayHaveGateway is false only if the namespace is known to have none.
func (r *Runtime) mayHaveGateway(ctx context.Context) bool {
	_, err := r.findGateway(ctx)
	return sandbox.CodeOf(err) != sandbox.CodeFailed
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

// checkGuard fails for a pod whose guard has failed. The cluster may have changed, so the canary is then asked anew.
func (r *Runtime) checkGuard(pod *corev1.Pod) error {
	guard := guardOutcome(pod)
	if guard == nil || guard.ExitCode == 0 {
		return nil
	}
	r.enforcedAt.Store(0)
	return sandbox.CodeFailed.Errorf("the pod's guard on node %s has kept the image from running (%.300s); "+
		"check the network plugin there, and see: respawn doctor",
		pod.Spec.NodeName, cmp.Or(strings.TrimSpace(guard.Message), guard.Reason))
}
