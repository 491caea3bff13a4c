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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// pollInterval grows with a wait, and adds little to it. Unlike a watch, polling needs no care when the API restarts.
func pollInterval(began time.Time) time.Duration {
	return min(max(time.Since(began)/40, 20*time.Millisecond), time.Second)
}

const (
	// usualStart is how long a pod gets before its events are read, and then the time between two readings.
	usualStart = 3 * time.Second
	// strandedAfter is how long claims may keep a pod from every node before the sandbox is moved off them.
	strandedAfter = 5 * time.Second
)

// podWait waits for a new pod. Kubernetes leaves one that cannot start pending for ever, so this says why it is, and
// fails as soon as no wait can help.
type podWait struct {
	*Runtime
	// giveUp ends the wait, once that is longer than usual.
	giveUp <-chan struct{}
	// checkClaims is nil for a pod with none.
	checkClaims func(context.Context) error
}

// until returns the pod once it is as wanted.
func (w podWait) until(ctx context.Context, pod *corev1.Pod, isAsWanted func(*corev1.Pod) bool) (*corev1.Pod, error) {
	began := time.Now()
	explainedAt := began
	for made := pod.UID; ; time.Sleep(pollInterval(began)) {
		pod, err := w.findPod(ctx, pod.Name)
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
	event, err := w.lastEvent(ctx, pod)
	if err != nil {
		return err
	}
	reason := fmt.Sprintf("%.300s", cmp.Or(event.Message, "its node has not said why"))
	if waited > w.StartTimeout {
		return sandbox.CodeFailed.Errorf("the pod has not started in %s: %s", sandbox.Duration(w.StartTimeout), reason)
	}
	if event.Type == corev1.EventTypeWarning || event.Reason == "Pulling" {
		pace.Say(ctx, "waiting for the pod: "+reason)
	}
	if waited > 2*kubeletLag {
		return w.errIfGivenUp()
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
		if err := w.checkStorageClass(ctx, claimsOf(pod)[0]); err != nil {
			return err
		}
	}
	isOverdue := waited > w.StartTimeout
	if isHeldByClaims(reason) && (isOverdue || (waited > strandedAfter && !isShortOfRoom(reason))) {
		return records.CodeStranded.Errorf("its claims are on a node that takes no pods (%s)", reason)
	}
	if isOverdue {
		return sandbox.CodeCapacity.Errorf("no node has taken the pod in %s: %s", sandbox.Duration(w.StartTimeout), reason)
	}
	pace.Say(ctx, "waiting for a node: "+reason)
	return w.errIfGivenUp()
}

// isHeldByClaims reports whether the scheduler has ruled nodes out for where a pod's volumes are. It says so only in
// words, which differ between releases.
func isHeldByClaims(reason string) bool {
	phrases := []string{"volume node affinity", "PersistentVolume's node affinity", "[VolumeBinding]", "volume zone"}
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(reason, phrase) })
}

// isShortOfRoom reports whether a node that is only full was among those, so that an autoscaler may add its like.
func isShortOfRoom(reason string) bool {
	return strings.Contains(reason, "Insufficient") || strings.Contains(reason, "Too many pods")
}

func (w podWait) errIfGivenUp() error {
	select {
	case <-w.giveUp:
		return context.Canceled
	default:
		return nil
	}
}

// checkStorageClass fails for a claim that nothing will provision. A namespaced Role cannot read the classes, so this
// goes by the claim's events.
func (r *Runtime) checkStorageClass(ctx context.Context, claimName string) error {
	claim, err := r.findClaim(ctx, claimName)
	if claim == nil || claim.Spec.VolumeName != "" {
		return err
	}
	event, err := r.lastEvent(ctx, claim)
	const remedy = "name one with the worker's --storage-class; see: kubectl get storageclass"
	switch {
	case strings.Contains(event.Message, "no storage class is set"):
		return sandbox.CodeFailed.Errorf("the cluster has no default storage class: %s", remedy)
	case strings.HasPrefix(event.Message, "storageclass.") && strings.HasSuffix(event.Message, "not found"):
		return sandbox.CodeFailed.Errorf("the cluster has no storage class %q: %s", r.StorageClass, remedy)
	}
	return err
}

// lastEvent returns the zero event for an object with none.
func (r *Runtime) lastEvent(ctx context.Context, object metav1.Object) (corev1.Event, error) {
	about := fields.OneTermEqualSelector("involvedObject.uid", string(object.GetUID()))
	listed, err := r.core.Events(r.Namespace).List(ctx, metav1.ListOptions{FieldSelector: about.String()})
	if err != nil {
		return corev1.Event{}, r.explain(ctx, err)
	}
	var last corev1.Event
	for _, event := range listed.Items {
		if !event.LastTimestamp.Before(&last.LastTimestamp) {
			last = event
		}
	}
	return last, nil
}
