package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// pollInterval grows with a wait, and adds little to it. Unlike a watch, polling needs no care when the API restarts.
func pollInterval(began time.Time) time.Duration {
	return min(max(time.Since(began)/40, 20*time.Millisecond), time.Second)
}

// usualStart is how long a pod gets before its events are read, and then the time between two readings.
const usualStart = 3 * time.Second

// podWait waits for a new pod. Kubernetes leaves one that cannot start pending for ever, so this says why it is, and
// fails as soon as no wait can help.
type podWait struct {
	*Runtime
	// cancelled ends the wait, once that is longer than usual.
	cancelled <-chan struct{}
	// checkClaims is nil for a pod with none.
	checkClaims func(context.Context) error
	// strandedAfter is how long its claims may keep the pod from every node.
	strandedAfter time.Duration
}

// until returns the pod once it is as wanted.
func (w podWait) until(ctx context.Context, pod *corev1.Pod, isAsWanted func(*corev1.Pod) bool) (*corev1.Pod, error) {
	began := time.Now()
	explainedAt := began
	name, made := pod.Name, pod.UID
	for {
		time.Sleep(pollInterval(began))
		pod, err := w.findPod(ctx, name)
		switch {
		case err != nil:
			return nil, err
		case pod == nil || pod.UID != made || pod.DeletionTimestamp != nil:
			return nil, errors.New("the pod was deleted while it was starting")
		case isAsWanted(pod):
			return pod, nil
		}
		if err := w.checkStatus(pod); err != nil {
			return nil, err
		}
		if time.Since(explainedAt) > usualStart {
			explainedAt = time.Now()
			if err := w.explainWait(ctx, pod, time.Since(began)); err != nil {
				return nil, err
			}
		}
	}
}

// containerConfigError is the reason for a container that the kubelet refuses to make.
const containerConfigError = "CreateContainerConfigError"

// checkStatus fails for a pod whose status says that it will not start.
func (w podWait) checkStatus(pod *corev1.Pod) error {
	if err := w.checkGuard(pod); err != nil && pod.Status.Reason == "" {
		return err
	}
	switch {
	case hasEnded(pod) && pod.Status.Reason != "":
		// Its node has turned it away, and the next may not.
		return fmt.Errorf("the pod has ended: %s", whyEnded(pod))
	case hasEnded(pod):
		return sandbox.CodeFailed.Errorf("the pod has ended: %s", whyEnded(pod))
	case isSilentFor(pod, kubeletLag):
		return w.errNodeSilent(pod)
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := cmp.Or(status.State.Waiting, &corev1.ContainerStateWaiting{})
		switch waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
			if !strings.Contains(waiting.Message, "QPS exceeded") {
				return sandbox.CodeFailed.Errorf("the image %s cannot be pulled; check its name, and imagePullSecrets "+
					"in the worker's --pod-template: %.500s", status.Image, waiting.Message)
			}
		case containerConfigError:
			return sandbox.CodeFailed.Errorf("the pod cannot start: %.500s", waiting.Message)
		}
	}
	return nil
}

// explainWait reports why a pod is slow, and fails if it is to be waited for no longer.
func (w podWait) explainWait(ctx context.Context, pod *corev1.Pod, waited time.Duration) error {
	scheduled := conditionOf(pod, corev1.PodScheduled)
	if scheduled.Status == corev1.ConditionFalse {
		return w.explainUnscheduled(ctx, pod, scheduled.Message, waited)
	}
	event, err := w.lastClaimEvent(ctx, pod)
	if event.Message == "" && err == nil {
		event, err = w.lastEvent(ctx, pod)
	}
	if err != nil {
		return err
	}
	reason := fmt.Sprintf("%.300s", cmp.Or(event.Message, "the cluster has not said why"))
	if waited > w.StartTimeout {
		return sandbox.CodeFailed.Errorf("the pod has not started in %s: %s", sandbox.Duration(w.StartTimeout), reason)
	}
	if event.Type == corev1.EventTypeWarning || event.Reason == "Pulling" || waited > kubeletLag/2 {
		pace.Say(ctx, "waiting for the pod: "+reason)
	}
	if waited > 2*kubeletLag {
		return w.errIfCancelled()
	}
	return nil
}

func (w podWait) explainUnscheduled(ctx context.Context, pod *corev1.Pod, message string, waited time.Duration) error {
	// The rest is about preemption, and repeats the first part.
	reason, _, _ := strings.Cut(message, ". ")
	if w.checkClaims != nil {
		if err := w.checkClaims(ctx); err != nil {
			return err
		}
	}
	event, err := w.lastClaimEvent(ctx, pod)
	if err != nil {
		return err
	}
	if err := w.checkStorageClass(event); err != nil {
		return err
	}
	if event.Type == corev1.EventTypeWarning || event.Reason == "ExternalProvisioning" {
		reason += fmt.Sprintf("; its claim: %.300s", event.Message)
	}
	isOverdue := waited > w.StartTimeout
	if isHeldByClaims(reason) && (isOverdue || (waited > w.strandedAfter && !isShortOfRoom(reason))) {
		return records.CodeStranded.Errorf("its claims are on a node that takes no pods (%s)", reason)
	}
	if isOverdue {
		return sandbox.CodeCapacity.Errorf("no node has taken the pod in %s: %s", sandbox.Duration(w.StartTimeout), reason)
	}
	pace.Say(ctx, "waiting for a node: "+reason)
	return w.errIfCancelled()
}

// isHeldByClaims reports whether the scheduler has ruled nodes out for where a pod's volumes are. It says so only in
// words, which differ between releases.
func isHeldByClaims(reason string) bool {
	return containsAny(reason,
		"volume node affinity", "PersistentVolume's node affinity", "[VolumeBinding]", "volume zone")
}

// isShortOfRoom reports whether a node that is only full was among those, so that an autoscaler may add its like.
func isShortOfRoom(reason string) bool {
	return containsAny(reason, "Insufficient", "Too many pods", "max volume count", "-pressure")
}

func containsAny(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

func (w podWait) errIfCancelled() error {
	select {
	case <-w.cancelled:
		return context.Canceled
	default:
		return nil
	}
}
