package kubernetes

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/respawn/respawn/sandbox"
)

// checkStorageClass fails for a claim that nothing will provision. A namespaced Role cannot read the classes, so this
// goes by the claim's last event.
func (r *Runtime) checkStorageClass(event corev1.Event) error {
	const remedy = "name one with the worker's --storage-class; see: kubectl get storageclass"
	switch {
	case strings.Contains(event.Message, "no storage class is set"):
		return sandbox.CodeFailed.Errorf("the cluster has no default storage class: %s", remedy)
	case strings.HasPrefix(event.Message, "storageclass.") && strings.HasSuffix(event.Message, "not found"):
		return sandbox.CodeFailed.Errorf("the cluster has no storage class %q: %s", r.StorageClass, remedy)
	}
	return nil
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

// lastClaimEvent says why a pod's workspace has no volume yet, as when its driver is missing. It returns the zero
// event if it has one.
func (r *Runtime) lastClaimEvent(ctx context.Context, pod *corev1.Pod) (corev1.Event, error) {
	claims := claimsOf(pod)
	if len(claims) == 0 {
		return corev1.Event{}, nil
	}
	return r.lastEventIfUnbound(ctx, claims[0])
}

func (r *Runtime) lastEventIfUnbound(ctx context.Context, claimName string) (corev1.Event, error) {
	claim, err := r.findClaim(ctx, claimName)
	if claim == nil || claim.Spec.VolumeName != "" {
		return corev1.Event{}, err
	}
	return r.lastEvent(ctx, claim)
}
