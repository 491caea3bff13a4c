package kubernetes

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// A cluster accepts a NetworkPolicy even if nothing enforces it, and one that does lets a new pod's first packets pass.
// A sandbox's image is the user's, and could lie about either, so only the workers' image is asked. The chart's canary
// says whether the cluster enforces policies. If it does, each new pod gets a guard: see guard.go.

const (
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
	report := canaryReport{gateway: gateway, canary: &canaries[0], isEnforced: r.wasEnforcedLately()}
	if report.isEnforced {
		return report, nil
	}

	wait := timeToSettle(report.canary)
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
		report.isEnforced = true
	}
	return report, nil
}

func (r *Runtime) wasEnforcedLately() bool {
	return time.Since(time.Unix(r.enforcedAt.Load(), 0)) < enforcementLasts
}

// timeToSettle is how much longer a running canary's policy may take to hold.
func timeToSettle(canary *corev1.Pod) time.Duration {
	age := time.Since(ownStatus(canary).State.Running.StartedAt.Time)
	// The node's clock may be ahead of the worker's.
	return min(max(canarySettles-age, 0), canarySettles)
}
