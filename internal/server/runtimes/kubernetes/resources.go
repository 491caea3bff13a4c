package kubernetes

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// findPod returns nil for a pod that does not exist or is not this installation's.
func (r *Runtime) findPod(ctx context.Context, name string) (*corev1.Pod, error) {
	pod, err := r.getPod(ctx, name)
	if pod == nil || !r.owns(pod) {
		return nil, err
	}
	return pod, nil
}

// getPod is [Runtime.findPod] for anyone's pod.
func (r *Runtime) getPod(ctx context.Context, name string) (*corev1.Pod, error) {
	if name == "" {
		return nil, nil
	}
	pod, err := r.pods.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, r.explain(ctx, err)
	}
	return pod, nil
}

// listPods returns the pods of one sandbox or, for "", of all.
func (r *Runtime) listPods(ctx context.Context, sandboxID string) ([]corev1.Pod, error) {
	listed, err := r.pods.List(ctx, r.having(labelSandbox, sandboxID))
	if err != nil {
		return nil, r.explain(ctx, err)
	}
	return listed.Items, nil
}

// lostClaims lists the claims of those among the pods that are lost.
func (r *Runtime) lostClaims(pods []corev1.Pod) []string {
	var claims []string
	for _, pod := range pods {
		if r.isLost(&pod) {
			claims = append(claims, claimsOf(&pod)...)
		}
	}
	return claims
}

// Inspect implements [runtimes.Runtime].
func (r *Runtime) Inspect(ctx context.Context, kind runtimes.Kind, name string) (sandbox.State, error) {
	switch kind {
	case runtimes.Containers:
		pod, err := r.findPod(ctx, name)
		return r.stateOf(pod), err
	case runtimes.Volumes:
		claim, err := r.findUsableClaim(ctx, name)
		if claim == nil {
			return runtimes.Absent, err
		}
		return sandbox.Stopped, nil
	default:
		return runtimes.Absent, nil
	}
}

// List implements [runtimes.Runtime].
func (r *Runtime) List(ctx context.Context, kind runtimes.Kind) ([]runtimes.Resource, error) {
	if kind == runtimes.Snapshots {
		return nil, nil
	}
	pods, err := r.listPods(ctx, "")
	if err != nil {
		return nil, err
	}
	if kind == runtimes.Volumes {
		return r.listClaims(ctx, r.lostClaims(pods))
	}
	var resources []runtimes.Resource
	for _, pod := range pods {
		warning := r.warningFor(&pod)
		if pod.DeletionTimestamp == nil || warning != "" {
			resources = append(resources, runtimes.Resource{
				Name: pod.Name, SandboxID: pod.Labels[labelSandbox], State: r.stateOf(&pod), Warning: warning,
				BehindGateway: isBehindGateway(&pod),
			})
		}
	}
	return resources, nil
}

func (r *Runtime) listClaims(ctx context.Context, lost []string) ([]runtimes.Resource, error) {
	listed, err := r.claims.List(ctx, r.having(labelSandbox, ""))
	if err != nil {
		return nil, r.explain(ctx, err)
	}
	var resources []runtimes.Resource
	for _, claim := range listed.Items {
		resource := runtimes.Resource{Name: claim.Name, SandboxID: claim.Labels[labelSandbox], State: sandbox.Stopped}
		if slices.Contains(lost, claim.Name) {
			resource.State = runtimes.Absent
		}
		if claim.DeletionTimestamp == nil {
			resources = append(resources, resource)
		}
	}
	return resources, nil
}

// Remove implements [runtimes.Runtime]. What a node that does not answer has is deleted, and goes when that is back.
func (r *Runtime) Remove(ctx context.Context, kind runtimes.Kind, name string) error {
	ctx = context.WithoutCancel(ctx)
	switch kind {
	case runtimes.Containers:
		_, err := r.removePod(ctx, name)
		return err
	case runtimes.Volumes:
		return r.removeClaim(ctx, name)
	default:
		return nil
	}
}

// removePod waits for as long as a working node takes to end a pod. It returns the pod if that has not ended by then.
func (r *Runtime) removePod(ctx context.Context, name string) (*corev1.Pod, error) {
	pod, err := r.findPod(ctx, name)
	if pod == nil {
		return nil, err
	}
	if err := r.deletePod(ctx, pod); err != nil {
		return nil, err
	}
	deleted := pod.UID
	began := time.Now()
	for {
		time.Sleep(pollInterval(began))
		pod, err = r.findPod(ctx, name)
		if pod == nil || pod.UID != deleted {
			return nil, err
		}
		if isSilentFor(pod, kubeletLag/2) || time.Since(began) > kubeletLag {
			return pod, nil
		}
	}
}

// deletePod never uses force, which would let another pod have the claims while this one still writes to them.
func (r *Runtime) deletePod(ctx context.Context, pod *corev1.Pod) error {
	if pod.DeletionTimestamp != nil {
		return nil
	}
	return r.explainDeletion(ctx, r.pods.Delete(ctx, pod.Name, exactly(pod)))
}

// removeDeadPods deletes what a sandbox has that no record will name again: pods that have ended, and those that are
// lost with their claims. So a lost node that comes back ends the old agent at once.
func (r *Runtime) removeDeadPods(ctx context.Context, sandboxID string) error {
	pods, err := r.listPods(ctx, sandboxID)
	// The claims go first, since only their pod shows that they are lost.
	for _, claim := range r.lostClaims(pods) {
		if err := r.removeClaim(ctx, claim); err != nil {
			return err
		}
	}
	for _, pod := range pods {
		if r.isLost(&pod) && pod.DeletionTimestamp == nil {
			r.Logger.Warn("giving up a pod whose node does not answer", "pod", pod.Name, "node", pod.Spec.NodeName)
		}
		if r.stateOf(&pod) == runtimes.Absent {
			err = errors.Join(err, r.deletePod(ctx, &pod))
		}
	}
	return err
}

// Release implements [runtimes.Runtime]. It removes the probes and the leases that workers which died have left.
func (r *Runtime) Release(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	probesErr := r.removeOldProbes(ctx)
	leasesErr := r.removeExpiredLeases(ctx)
	return errors.Join(probesErr, leasesErr)
}
