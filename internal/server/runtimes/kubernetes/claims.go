package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// These annotations say what a claim was made for. Its own size may since have been raised by hand.
const (
	annotationSize = "respawn.size"
	annotationUser = "respawn.user"
)

const (
	defaultDisk sandbox.Size = 20 << 30
	stateDisk   sandbox.Size = 4 << 30
)

// Create implements [runtimes.Runtime]. It makes the claims, and a container's id is the name of its pod.
func (r *Runtime) Create(ctx context.Context, c runtimes.Container) (string, error) {
	ctx = context.WithoutCancel(ctx)
	if c.Network != "" && c.Network != sandbox.NetworkDefault && c.Network != sandbox.NetworkNone {
		return "", errors.ErrUnsupported
	}
	image, err := parseImageID(c.Image)
	if err != nil {
		return "", err
	}
	if err := r.removeDeadPods(ctx, c.SandboxID); err != nil {
		return "", finalIfRefused(err)
	}
	for _, claim := range r.claimsFor(c, image) {
		if err := r.ensureClaim(ctx, claim); err != nil {
			return "", finalIfRefused(err)
		}
	}
	return c.Name, nil
}

func (r *Runtime) claimsFor(c runtimes.Container, image imageID) []*corev1.PersistentVolumeClaim {
	claims := []*corev1.PersistentVolumeClaim{
		r.newClaim(c.Workspace, cmp.Or(c.Limits.Disk, defaultDisk)),
		r.newClaim(c.State, stateDisk),
	}
	for _, claim := range claims {
		claim.Labels[labelSandbox] = c.SandboxID
		claim.Annotations[annotationUser] = strconv.FormatInt(image.user.uid, 10)
	}
	return claims
}

// newClaim does not ask for ReadWriteOncePod, which only some drivers have. [Runtime.vacate] keeps pods apart instead.
func (r *Runtime) newClaim(name string, size sandbox.Size) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Labels:      map[string]string{labelInstallation: r.Installation},
			Annotations: map[string]string{annotationSize: size.String()},
		},
	}
	claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: bytesQuantity(size)}
	if r.StorageClass != "" {
		claim.Spec.StorageClassName = &r.StorageClass
	}
	return claim
}

// ensureClaim looks first, since at a quota the API refuses a claim that exists before it sees that it does.
func (r *Runtime) ensureClaim(ctx context.Context, wanted *corev1.PersistentVolumeClaim) error {
	existing, err := r.findClaim(ctx, wanted.Name)
	if existing != nil || err != nil {
		return err
	}
	err = despiteQuotaLag(func() error {
		_, err := r.claims.Create(ctx, wanted, metav1.CreateOptions{})
		return err
	})
	return r.explain(ctx, err)
}

// findClaim returns nil for a claim that does not exist or is not this installation's.
func (r *Runtime) findClaim(ctx context.Context, name string) (*corev1.PersistentVolumeClaim, error) {
	if name == "" {
		return nil, nil
	}
	claim, err := r.claims.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || (err == nil && !r.owns(claim)) {
		return nil, nil
	}
	if err != nil {
		return nil, r.explain(ctx, err)
	}
	return claim, nil
}

// findUsableClaim also returns nil for one that no new pod can have, since it is deleted or lost.
func (r *Runtime) findUsableClaim(ctx context.Context, name string) (*corev1.PersistentVolumeClaim, error) {
	claim, err := r.findClaim(ctx, name)
	if claim == nil || claim.DeletionTimestamp != nil || claim.Status.Phase == corev1.ClaimLost {
		return nil, err
	}
	pods, err := r.listPods(ctx, claim.Labels[labelSandbox])
	if err != nil || slices.Contains(r.lostClaims(pods), name) {
		return nil, err
	}
	return claim, nil
}

var errClaimGone = records.CodeStranded.Errorf("its claims were deleted, or lost with their node")

// checkClaims fails with [records.CodeStranded] if a container needs other claims than those that it names.
func (r *Runtime) checkClaims(ctx context.Context, c runtimes.Container, image imageID) error {
	for _, wanted := range r.claimsFor(c, image) {
		claim, err := r.findUsableClaim(ctx, wanted.Name)
		if claim == nil {
			return cmp.Or(err, errClaimGone)
		}
		if c.IsHelper {
			continue
		}
		// Only root could give the files to another user, and not every driver can resize a volume.
		for _, annotation := range []string{annotationUser, annotationSize} {
			if has, needs := claim.Annotations[annotation], wanted.Annotations[annotation]; has != needs {
				what := strings.TrimPrefix(annotation, "respawn.")
				return records.CodeStranded.Errorf("its claims were made for the %s %s, not %s", what, has, needs)
			}
		}
	}
	return nil
}

func (r *Runtime) removeClaim(ctx context.Context, name string) error {
	claim, err := r.findClaim(ctx, name)
	if claim == nil || claim.DeletionTimestamp != nil {
		return err
	}
	pods, err := r.listPods(ctx, claim.Labels[labelSandbox])
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if r.stateOf(&pod) != runtimes.Absent && slices.Contains(claimsOf(&pod), name) {
			return fmt.Errorf("the claim %s is in use by the pod %s", name, pod.Name)
		}
	}
	return r.explainDeletion(ctx, r.claims.Delete(ctx, name, exactly(claim)))
}
