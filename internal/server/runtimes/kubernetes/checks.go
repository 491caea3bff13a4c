package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

// This file has what respawn doctor checks. Each returns what it found, or an error that names the remedy.

// neededRights is the chart's Role, but for the gateway's Service, without which a worker can still run.
var neededRights = []struct {
	group, resource string
	verbs           []string
}{
	{"", "pods", []string{"create", "get", "list", "patch", "delete"}},
	{"", "pods/exec", []string{"get", "create"}},
	{"", "persistentvolumeclaims", []string{"create", "get", "list", "delete"}},
	{"", "events", []string{"list"}},
	{"coordination.k8s.io", "leases", []string{"create", "get", "list", "update", "delete"}},
}

// CheckRights asks whether the worker may do all that it needs to. It changes nothing.
func (r *Runtime) CheckRights(ctx context.Context) (string, error) {
	var missing []string
	for _, right := range neededRights {
		resource, subresource, _ := strings.Cut(right.resource, "/")
		for _, verb := range right.verbs {
			review := &authorizationv1.SelfSubjectAccessReview{}
			review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
				Namespace: r.Namespace, Verb: verb, Group: right.group, Resource: resource, Subresource: subresource,
			}
			review, err := r.reviews.Create(ctx, review, metav1.CreateOptions{})
			if err != nil {
				return "", r.explain(ctx, err)
			}
			if !review.Status.Allowed {
				missing = append(missing, verb+" "+right.resource)
			}
		}
	}
	if len(missing) > 0 {
		return "", fmt.Errorf("in namespace %s the worker may not %s; give it the chart's Role",
			r.Namespace, strings.Join(missing, ", "))
	}
	return "all that it needs in namespace " + r.Namespace, nil
}

// CheckStorage makes a claim, and deletes it once the cluster has said what becomes of it.
func (r *Runtime) CheckStorage(ctx context.Context) (string, error) {
	claim := r.newClaim(probeName(), 1<<30)
	claim.Labels[labelRole] = string(roleProbe)
	claim, err := r.claims.Create(ctx, claim, metav1.CreateOptions{})
	if err != nil {
		return "", r.explain(ctx, err)
	}
	// If this fails, [Runtime.Release] removes the claim.
	defer r.removeClaim(context.WithoutCancel(ctx), claim.Name) //nolint:errcheck // as said above

	// One that is bound at once has no event.
	for began := time.Now(); time.Since(began) < usualStart; {
		event, err := r.lastEvent(ctx, claim)
		if err != nil {
			return "", err
		}
		if event.Message != "" {
			break
		}
		if err := pace.Sleep(ctx, pollInterval(began)); err != nil {
			return "", err
		}
	}
	event, err := r.lastEventIfUnbound(ctx, claim.Name)
	if err != nil {
		return "", err
	}
	if err := r.checkStorageClass(event); err != nil {
		return "", err
	}
	if claim.Spec.StorageClassName == nil {
		return "claims have no class", nil
	}
	return "class " + *claim.Spec.StorageClassName, nil
}

// CheckPolicy starts a pod of the default image that is to have no network, and sees whether it has one. A cluster that
// enforces no policy passes, since sandboxes work there.
func (r *Runtime) CheckPolicy(ctx context.Context) (string, error) {
	if r.DefaultImage == "" {
		return "not tried, as the worker has no --default-image to try it with", nil
	}
	isolated, err := r.probeIsolation(ctx)
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "not tried, as no pod of " + r.DefaultImage + " started in time; it may still be being pulled", nil
	case err != nil:
		return "", err
	case isolated:
		return "NetworkPolicy is enforced", nil
	}
	return "NetworkPolicy is missing or NOT enforced: sandboxes can reach one another and the cluster, " +
		"and network: none is refused", nil
}

func (r *Runtime) probeIsolation(ctx context.Context) (isolated bool, err error) {
	facts, err := r.factsOf(ctx, r.DefaultImage)
	if err != nil {
		return false, err
	}
	probe := r.guestPod(probeName(), roleProbe, sandbox.NetworkNone, facts.id)
	setResources(probe, 0, cmp.Or(r.templateMemory(), probeMemory))
	err = r.withProbe(ctx, probe, isRunning, func(probe *corev1.Pod) error {
		if err := r.sendGuest(ctx, probe); err != nil {
			return err
		}
		isolated, err = r.isIsolated(ctx, probe)
		return err
	})
	return isolated, err
}

// CheckGateway asks the canary. A namespace with no gateway passes, since other sandboxes work there.
func (r *Runtime) CheckGateway(ctx context.Context) (string, error) {
	if _, err := r.findGateway(ctx); sandbox.CodeOf(err) == sandbox.CodeFailed {
		return "--gateway is refused, as " + err.Error(), nil
	}
	r.enforcedAt.Store(0)
	report, err := r.askCanary(ctx)
	switch {
	case err != nil && ctx.Err() != nil:
		return "", errors.New("it or its canary does not answer; see: kubectl --namespace " + r.Namespace +
			" describe replicasets,pods --selector " + labelGateway + "=" + r.GatewayService)
	case err != nil:
		return "", err
	case report.isEnforced:
		return "at " + report.gateway.proxy + ", and a sandbox behind it has no other way out", nil
	}
	return "at " + report.gateway.proxy + "; keys stay outside, but its NetworkPolicy is missing or NOT enforced, " +
		"so an allowlist and a user's sandbox are refused", nil
}
