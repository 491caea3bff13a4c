package kubernetes

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// A pod is marked as running only after its processes are, and as paused or stopped before they are. So a change that
// is cut short never leaves a pod that looks running and does not answer.

// Pause implements [runtimes.Runtime].
func (r *Runtime) Pause(ctx context.Context, name string) error {
	ctx = context.WithoutCancel(ctx)
	pod, err := r.findPod(ctx, name)
	if !hasProcesses(r.stateOf(pod)) {
		return cmp.Or(err, sandbox.CodeFailed.Errorf("the sandbox's pod has stopped"))
	}
	if err := r.setState(ctx, pod, sandbox.Paused); err != nil {
		return err
	}
	return r.tell(ctx, pod, guestapi.PodPause)
}

// Thaw implements [runtimes.Runtime].
func (r *Runtime) Thaw(ctx context.Context, name string) error {
	ctx = context.WithoutCancel(ctx)
	pod, err := r.findPod(ctx, name)
	if r.stateOf(pod) != sandbox.Paused {
		return err
	}
	if err := r.tell(ctx, pod, guestapi.PodThaw); err != nil {
		return err
	}
	return r.setState(ctx, pod, sandbox.Running)
}

// Halt implements [runtimes.Runtime]. It stops a pod that cannot be halted.
func (r *Runtime) Halt(ctx context.Context, name string) error {
	ctx = context.WithoutCancel(ctx)
	pod, err := r.findPod(ctx, name)
	if pod == nil {
		return err
	}
	if r.stateOf(pod) == runtimes.Absent || !hasGuestProgram(pod) {
		return r.Stop(ctx, name)
	}
	if err := r.setState(ctx, pod, sandbox.Stopped); err != nil {
		return err
	}
	err = r.tell(ctx, pod, guestapi.PodHalt)
	if err == nil || runtimes.IsOutage(err) {
		return err
	}
	r.Logger.Warn("deleting a pod that cannot be halted", "pod", name, "error", err)
	return r.Stop(ctx, name)
}

// Stop implements [runtimes.Runtime].
func (r *Runtime) Stop(ctx context.Context, name string) error {
	remaining, err := r.removePod(context.WithoutCancel(ctx), name)
	if remaining == nil || hasEnded(remaining) || r.isLost(remaining) {
		return err
	}
	return r.errNodeSilent(remaining)
}

func (r *Runtime) setState(ctx context.Context, pod *corev1.Pod, state sandbox.State) error {
	// The UID keeps the patch from a later pod of the same name.
	patch := fmt.Appendf(nil, `{"metadata": {"uid": %q, "annotations": {%q: %q}}}`, pod.UID, annotationState, state)
	_, err := r.pods.Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return errNotRunning
	}
	return r.explain(ctx, err)
}
