package kubernetes

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// Start implements [runtimes.Runtime]. Calls for containers with the same workspace must not overlap.
func (r *Runtime) Start(ctx context.Context, c runtimes.Container) error {
	image, err := parseImageID(c.Image)
	if err != nil {
		return err
	}
	s := &podStart{Runtime: r, container: c, image: image, cancelled: ctx.Done()}
	return finalIfRefused(s.run(context.WithoutCancel(ctx)))
}

// podStart is one call of [Runtime.Start]. It goes on from wherever an earlier one was cut short.
type podStart struct {
	*Runtime
	container runtimes.Container
	image     imageID
	// cancelled ends a wait that may be long.
	cancelled <-chan struct{}
}

func (s *podStart) run(ctx context.Context) error {
	pod, err := s.findPod(ctx, s.container.Name)
	if err != nil {
		return err
	}
	state := s.stateOf(pod)
	if hasProcesses(state) {
		return nil
	}
	wanted, err := s.wantedPod(ctx)
	if err != nil {
		return err
	}
	if state == runtimes.Absent || !canStandFor(pod, wanted) {
		if pod, err = s.replacePod(ctx, wanted); err != nil {
			return err
		}
	}
	if !hasGuestProgram(pod) {
		if pod, err = s.bringUp(ctx, pod); err != nil {
			return err
		}
	}
	if err := s.tell(ctx, pod, guestapi.PodStart); err != nil {
		return err
	}
	return s.setState(ctx, pod, sandbox.Running)
}

func (s *podStart) wantedPod(ctx context.Context) (*corev1.Pod, error) {
	pod := s.sandboxPod(s.container, s.image)
	switch {
	case s.container.BehindGateway:
		return pod, s.putBehindGateway(ctx, pod)
	case s.container.IsHelper && runtimes.HasUntrustedImage(ctx):
		return pod, s.guardIsolation(ctx, pod)
	}
	return pod, nil
}

// canStandFor reports whether a pod has all of a wanted one's that cannot be changed once it is made.
func canStandFor(pod, wanted *corev1.Pod) bool {
	return pod.Annotations[annotationLimits] == wanted.Annotations[annotationLimits] &&
		pod.Labels[labelGateway] == wanted.Labels[labelGateway] &&
		(hasGuard(&pod.Spec) || !hasGuard(&wanted.Spec))
}

func (s *podStart) replacePod(ctx context.Context, wanted *corev1.Pod) (*corev1.Pod, error) {
	// This comes first, so that a halted pod is not deleted for one that cannot start.
	if err := s.checkClaims(ctx, s.container, s.image); err != nil {
		return nil, err
	}
	if err := s.vacate(ctx); err != nil {
		return nil, err
	}
	return s.createPod(ctx, wanted)
}

func (r *Runtime) createPod(ctx context.Context, wanted *corev1.Pod) (pod *corev1.Pod, err error) {
	err = despiteQuotaLag(func() (err error) {
		pod, err = r.pods.Create(ctx, wanted, metav1.CreateOptions{})
		return err
	})
	return pod, r.explain(ctx, err)
}

// vacate returns once no pod has the container's name, and none can write to its claims. ReadWriteOnce does not see to
// that, since it admits any number of pods on one node.
func (s *podStart) vacate(ctx context.Context) error {
	began := time.Now()
	for {
		pods, err := s.listPods(ctx, s.container.SandboxID)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(pods, s.isInTheWay)
		if i < 0 {
			return nil
		}
		other := &pods[i]
		if hasProcesses(s.stateOf(other)) && other.Labels[labelRole] != string(roleHelper) {
			return fmt.Errorf("the pod %s is running on the sandbox's claims", other.Name)
		}
		if err := s.deletePod(ctx, other); err != nil {
			return err
		}
		if isSilentFor(other, kubeletLag/2) || time.Since(began) > kubeletLag {
			return s.errNodeSilent(other)
		}
		pace.Say(ctx, "waiting for the last pod to end")
		time.Sleep(pollInterval(began))
	}
}

func (s *podStart) isInTheWay(pod corev1.Pod) bool {
	claims := claimsOf(&pod)
	sharesClaim := slices.Contains(claims, s.container.Workspace) || slices.Contains(claims, s.container.State)
	return pod.Name == s.container.Name || (sharesClaim && !hasEnded(&pod))
}

// bringUp takes a new pod to where its guest can be started. It deletes one that never will be.
func (s *podStart) bringUp(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	running, err := s.awaitRunning(ctx, pod)
	if err == nil {
		err = s.sendGuest(ctx, running)
	}
	if err == nil && running.Labels[labelNetwork] == sandbox.NetworkNone && !s.container.IsHelper {
		err = s.requireIsolation(ctx, running)
	}
	if sandbox.CodeOf(finalIfRefused(err)) != "" {
		// If this fails, the operation's undo tries again.
		_, _ = s.removePod(ctx, pod.Name)
	}
	return running, err
}

func (s *podStart) awaitRunning(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	wait := podWait{
		Runtime:       s.Runtime,
		cancelled:     s.cancelled,
		strandedAfter: 5 * time.Second,
		checkClaims:   func(ctx context.Context) error { return s.checkClaims(ctx, s.container, s.image) },
	}
	running, err := wait.until(ctx, pod, isRunning)
	if sandbox.CodeOf(err) != records.CodeStranded || !s.container.IsHelper {
		return running, err
	}
	// Its claims may be on a node that does not answer. A pod that is sent there starts when the node is back, or else
	// is lost in time, and the claims with it. One that could go elsewhere must not be sent to such a node.
	pinned, err := s.wantedPod(ctx)
	if err != nil {
		return nil, err
	}
	allowOnNodesWith(pinned, corev1.TaintNodeUnreachable, corev1.TaintNodeNotReady)
	if pod, err = s.replacePod(ctx, pinned); err != nil {
		return nil, err
	}
	// Or their zone has no node until an autoscaler adds one. Nothing comes after this try, so it gets all the time.
	wait.strandedAfter = s.StartTimeout
	return wait.until(ctx, pod, isRunning)
}

func isRunning(pod *corev1.Pod) bool { return ownStatus(pod).State.Running != nil }

// requireIsolation comes before anything of the user's runs.
func (r *Runtime) requireIsolation(ctx context.Context, pod *corev1.Pod) error {
	pace.Say(ctx, "checking that the pod has no network")
	isolated, err := r.isIsolated(ctx, pod)
	if err != nil || isolated {
		return err
	}
	return sandbox.CodeInvalid.Errorf("network: none needs the chart's NetworkPolicy in namespace %s, and a cluster "+
		"that enforces it, but the pod could reach the cluster's API; use network: default", r.Namespace)
}
