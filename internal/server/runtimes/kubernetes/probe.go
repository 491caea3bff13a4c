package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// The API says nothing of an image, so a short-lived pod finds out whether it can be pulled, what it is, and who its
// user is. These scripts leave that user's ids as the pod's last words. They use nothing but the shell.
const (
	ownUserScript = `while read -r field id _; do
  case $field in Uid:|Gid:) echo "$id" ;; esac
done </proc/self/status >` + corev1.TerminationMessagePathDefault

	namedUserScript = `while IFS=: read -r name _ uid gid _; do
  if [ "$name" = "$1" ]; then echo "$uid $gid"; fi
done </etc/passwd >` + corev1.TerminationMessagePathDefault
)

// toolsScript comes first, and ends with exitLacksTools in an image that could not be sent the guest program.
const (
	toolsScript    = "command -v cat && command -v chmod || exit 3\n"
	exitLacksTools = 3
)

// probeMemory leaves room for the runtime's own needs.
const probeMemory = 128 << 20

// namedUser finds the user in the kubelet's refusal to take a name for one that is not root.
var namedUser = regexp.MustCompile(`image has non-numeric user \((.+?)\)`)

// probeImage runs the image as its own user. Where only pods that are not root are admitted, it says that this is such
// a one. If the kubelet cannot tell, as the user has a name, it runs as nobody and looks that name up.
func (r *Runtime) probeImage(ctx context.Context, image string) (imageFacts, error) {
	facts, err := r.runImageProbe(ctx, r.imageProbe(image, ownUserScript))
	if err != nil && strings.Contains(err.Error(), "runAsNonRoot != true") {
		probe := r.imageProbe(image, ownUserScript)
		probe.Spec.Containers[0].SecurityContext.RunAsNonRoot = new(true)
		facts, err = r.runImageProbe(ctx, probe)
	}
	if err == nil {
		return facts, nil
	}
	if name := namedUser.FindStringSubmatch(err.Error()); name != nil {
		const nobody = 65534
		probe := r.imageProbe(image, namedUserScript, name[1])
		runAs(probe, account{uid: nobody, gid: nobody})
		facts, err = r.runImageProbe(ctx, probe)
	}
	isRoot := err == nil && facts.id.user.uid == 0
	if isRoot || (err != nil && strings.Contains(err.Error(), "image will run as root")) {
		return imageFacts{}, sandbox.CodeInvalid.Errorf("image: %s runs as root, which namespace %s does not admit; "+
			"use an image with another USER, or set runAsUser in the worker's --pod-template", image, r.Namespace)
	}
	return facts, err
}

func probeName() string { return "respawn-probe-" + records.NewID() }

func (r *Runtime) imageProbe(image, script string, args ...string) *corev1.Pod {
	probe := r.newPod(probeName(), roleProbe, sandbox.NetworkNone, image, toolsScript+script, args...)
	setResources(probe, 0, cmp.Or(r.templateMemory(), probeMemory))
	return probe
}

func (r *Runtime) runImageProbe(ctx context.Context, probe *corev1.Pod) (imageFacts, error) {
	image := probe.Spec.Containers[0].Image
	// The default image is the operator's, and a probe has nothing of a user's.
	if runtimes.HasUntrustedImage(ctx) && image != r.DefaultImage {
		if err := r.guardIsolation(ctx, probe); err != nil {
			return imageFacts{}, err
		}
	}
	hasAnswered := func(pod *corev1.Pod) bool {
		ended := ownStatus(pod).State.Terminated
		return ended != nil && (ended.ExitCode == 0 || ended.ExitCode == exitLacksTools)
	}
	var facts imageFacts
	err := r.withProbe(ctx, probe, hasAnswered, func(probe *corev1.Pod) error {
		status := ownStatus(probe)
		if status.State.Terminated.ExitCode == exitLacksTools {
			return sandbox.CodeInvalid.Errorf("image: on Kubernetes, %s needs cat and chmod besides sh", image)
		}
		facts.digest = status.ImageID[strings.LastIndex(status.ImageID, "@")+1:]
		facts.id.reference = pin(image, status.ImageID)
		if _, err := fmt.Sscan(status.State.Terminated.Message, &facts.id.user.uid, &facts.id.user.gid); err != nil {
			return sandbox.CodeFailed.Errorf("the user of the image %s cannot be found: give its USER as a number", image)
		}
		return nil
	})
	return facts, err
}

// withProbe makes a pod, calls use once that is as wanted, and deletes it.
func (r *Runtime) withProbe(
	ctx context.Context, probe *corev1.Pod, isAsWanted func(*corev1.Pod) bool, use func(*corev1.Pod) error,
) error {
	probe, err := r.createPod(ctx, probe)
	if err != nil {
		return err
	}
	// If this fails, [Runtime.Release] removes the pod.
	defer r.deleteProbe(context.WithoutCancel(ctx), probe) //nolint:errcheck // as said above
	ready, err := podWait{Runtime: r, cancelled: ctx.Done()}.until(ctx, probe, isAsWanted)
	if err != nil {
		return err
	}
	return use(ready)
}

// deleteProbe uses force, since a probe has no claim and its place in a quota is needed at once.
func (r *Runtime) deleteProbe(ctx context.Context, probe *corev1.Pod) error {
	return r.explainDeletion(ctx, r.pods.Delete(ctx, probe.Name, *metav1.NewDeleteOptions(0)))
}

// removeOldProbes removes those that no worker can still be waiting for.
func (r *Runtime) removeOldProbes(ctx context.Context) error {
	pods, podsErr := r.pods.List(ctx, r.having(labelRole, string(roleProbe)))
	claims, claimsErr := r.claims.List(ctx, r.having(labelRole, string(roleProbe)))
	if err := errors.Join(podsErr, claimsErr); err != nil {
		return r.explain(ctx, err)
	}
	var failures error
	for _, pod := range pods.Items {
		age := time.Since(pod.CreationTimestamp.Time)
		if age > r.StartTimeout+time.Minute || endedLongAgo(&pod) {
			failures = errors.Join(failures, r.deleteProbe(ctx, &pod))
		}
	}
	for _, claim := range claims.Items {
		if time.Since(claim.CreationTimestamp.Time) > time.Minute {
			failures = errors.Join(failures, r.removeClaim(ctx, claim.Name))
		}
	}
	return failures
}

func endedLongAgo(pod *corev1.Pod) bool {
	ended := ownStatus(pod).State.Terminated
	return ended != nil && time.Since(ended.FinishedAt.Time) > kubeletLag
}
