package kubernetes

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/respawn/respawn/sandbox"
)

// Two installations must not share a gateway, since each would dismiss the other's sandboxes from it. The chart cannot
// know an installation's id, so the first to use a gateway's pod writes its own there.

// annotationServes is that id.
const annotationServes = "respawn.serves"

// adoptGateway fails for a pod that is another installation's.
func (r *Runtime) adoptGateway(ctx context.Context, pod *corev1.Pod) error {
	owner, isAdopted := pod.Annotations[annotationServes]
	if isAdopted && owner == r.Installation {
		return nil
	}
	if isAdopted {
		return r.errGatewayTaken(fmt.Sprintf(
			"if that is gone, run: kubectl --namespace %s delete pod %s", r.Namespace, pod.Name))
	}
	if err := r.checkNoOtherIsBehindGateway(ctx); err != nil {
		return err
	}
	// The version makes this fail if the pod has changed since it was read, as another's adoption would change it.
	patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q, "annotations": {%q: %q}}}`,
		pod.ResourceVersion, annotationServes, r.Installation)
	_, err := r.pods.Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return r.explain(ctx, err)
	}
	current, err := r.getPod(ctx, pod.Name)
	if current == nil {
		return cmp.Or(err, fmt.Errorf("the gateway's pod %s has ended", pod.Name))
	}
	return r.adoptGateway(ctx, current)
}

// checkNoOtherIsBehindGateway leaves the replacement of a gateway to the installation whose sandboxes wait for it.
func (r *Runtime) checkNoOtherIsBehindGateway(ctx context.Context) error {
	selector := fmt.Sprintf("%s=%s,%s,%[3]s!=%s", labelGateway, r.GatewayService, labelInstallation, r.Installation)
	others, err := r.pods.List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return r.explain(ctx, err)
	}
	for _, pod := range others.Items {
		if pod.DeletionTimestamp == nil && !hasEnded(&pod) {
			return r.errGatewayTaken("the pod " + pod.Name + " is that one's")
		}
	}
	return nil
}

func (r *Runtime) errGatewayTaken(detail string) error {
	return sandbox.CodeFailed.Errorf("the gateway %s serves another installation, so install the chart under another "+
		"name, and give its Service to the worker's --kube-gateway; %s", r.GatewayService, detail)
}
