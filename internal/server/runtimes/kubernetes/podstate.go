package kubernetes

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// This file judges a pod by its status. It calls nothing.

// These annotations are on a sandbox's pod.
const (
	// annotationState is what its processes were last told to be: running, paused or stopped. It is missing until the
	// pod has been sent the guest program.
	annotationState = "respawn.state"
	// annotationLimits has those that the pod was made with.
	annotationLimits = "respawn.limits"
)

// stateOf takes a pod that can never run again for absent, since only its claims are then of any use.
func (r *Runtime) stateOf(pod *corev1.Pod) sandbox.State {
	if pod == nil || pod.DeletionTimestamp != nil || hasEnded(pod) || r.isLost(pod) {
		return runtimes.Absent
	}
	return cmp.Or(sandbox.State(pod.Annotations[annotationState]), sandbox.Stopped)
}

func hasProcesses(state sandbox.State) bool {
	return state == sandbox.Running || state == sandbox.Paused
}

func hasGuestProgram(pod *corev1.Pod) bool { return pod.Annotations[annotationState] != "" }

// ownStatus is zero until the kubelet has reported on the pod.
func ownStatus(pod *corev1.Pod) corev1.ContainerStatus {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == ownContainer(pod) {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// hasEnded also reads the container's state, since the pod's phase follows that by seconds.
func hasEnded(pod *corev1.Pod) bool {
	phase := pod.Status.Phase
	return phase == corev1.PodFailed || phase == corev1.PodSucceeded || ownStatus(pod).State.Terminated != nil
}

// conditionOf returns the zero condition for one that the pod lacks.
func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}

// silentSince returns the time from which a pod's node has owed word of it. It is zero if the node owes none. A
// namespaced Role cannot read nodes, so this goes by the pod alone.
func silentSince(pod *corev1.Pod) time.Time {
	if pod.Spec.NodeName == "" || hasEnded(pod) {
		return time.Time{}
	}
	switch {
	case pod.Status.StartTime == nil:
		// The kubelet has never reported on it.
		scheduled := conditionOf(pod, corev1.PodScheduled).LastTransitionTime
		return cmp.Or(scheduled, pod.CreationTimestamp).Time
	case isMarkedUnreachable(pod):
		return conditionOf(pod, corev1.PodReady).LastTransitionTime.Time
	case pod.DeletionTimestamp != nil:
		// That is the end of its grace period.
		return pod.DeletionTimestamp.Time
	}
	return time.Time{}
}

// isMarkedUnreachable reports whether a pod is not ready though its containers are. The control plane writes that for a
// node which has stopped reporting.
func isMarkedUnreachable(pod *corev1.Pod) bool {
	ready := conditionOf(pod, corev1.PodReady)
	containersAreReady := conditionOf(pod, corev1.ContainersReady).Status == corev1.ConditionTrue
	return ready.Status == corev1.ConditionFalse && ready.Reason != "ReadinessGatesNotReady" && containersAreReady
}

func isSilentFor(pod *corev1.Pod, duration time.Duration) bool {
	since := silentSince(pod)
	return !since.IsZero() && time.Since(since) > duration
}

// kubeletLag is longer than a busy kubelet takes to report on a pod.
const kubeletLag = 20 * time.Second

// isLost reports whether a pod has been given up. It may still be running, so its claims are never used again.
func (r *Runtime) isLost(pod *corev1.Pod) bool {
	timeout := r.NodeTimeout
	if !isMarkedUnreachable(pod) {
		// However short the timeout, a kubelet that is only slow must not cost a sandbox its claims.
		timeout = max(timeout, 2*kubeletLag)
	}
	return isSilentFor(pod, timeout) && !r.contact.wasAwayLately() && !r.contact.hears(pod.UID)
}

func (r *Runtime) errNodeSilent(pod *corev1.Pod) error {
	if isChartPod(pod) {
		return runtimes.Outagef("node %s does not answer, so the %s there will be replaced",
			pod.Spec.NodeName, pod.Labels[labelRole])
	}
	return runtimes.Outagef("node %s does not answer; if that lasts %s, the sandbox goes on from its last checkpoint",
		pod.Spec.NodeName, sandbox.Duration(r.NodeTimeout))
}

// warningFor tells a user what the cluster has done to a pod, or is "".
func (r *Runtime) warningFor(pod *corev1.Pod) string {
	switch {
	case r.isLost(pod):
		return fmt.Sprintf("node %s is lost; a resume takes the last checkpoint to another", pod.Spec.NodeName)
	case isSilentFor(pod, kubeletLag) && !r.contact.hears(pod.UID):
		return r.errNodeSilent(pod).Error()
	case hasEnded(pod) && pod.DeletionTimestamp == nil:
		return "its pod has ended: " + whyEnded(pod)
	}
	return ""
}

func whyEnded(pod *corev1.Pod) string {
	ended := ownStatus(pod).State.Terminated
	switch {
	case pod.Status.Reason != "" || ended == nil:
		return fmt.Sprintf("%s: %.300s", pod.Status.Reason, pod.Status.Message)
	case ended.Reason == "OOMKilled":
		return "it ran out of memory"
	case ended.Reason == "Unknown":
		return "its node was restarted"
	case ended.Reason == "StartError":
		return fmt.Sprintf("it could not start, and an image needs /bin/sh: %.500s", ended.Message)
	}
	return fmt.Sprintf("its first process ended with code %d", ended.ExitCode)
}
