package kubernetes

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// refusalError is the API's answer to a request that will not succeed until someone changes something. It is not final,
// since a turn must not be given up over a right that is missing for a moment. [finalIfRefused] gives it its code.
type refusalError struct {
	code    sandbox.Code
	message string
}

func (e refusalError) Error() string { return e.message }

// explain turns an error of the API's into an outage or a refusal, if it is one.
func (r *Runtime) explain(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	answer, wasAnswered := errors.AsType[*apierrors.StatusError](err)
	if !wasAnswered {
		r.contact.noteAway()
		return runtimes.Outagef("the cluster's API does not answer at %s: %v", r.config.Host, err)
	}
	status := answer.Status()
	switch {
	case status.Code >= http.StatusInternalServerError || apierrors.IsTooManyRequests(err):
		r.contact.noteAway()
		return runtimes.Outagef("the cluster's API has failed: %s", status.Message)
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
		return err
	case isOverQuota(err):
		return refusalError{sandbox.CodeCapacity, "namespace " + r.Namespace + " is at its quota; stop, recycle or " +
			"remove a sandbox, or have the quota raised: " + afterForbidden(status.Message)}
	case !r.isAPIReady(ctx):
		// An API server that has just started refuses everyone until it has read the roles.
		return runtimes.Outagef("the cluster's API is not ready")
	case apierrors.IsUnauthorized(err):
		return refusalError{sandbox.CodeFailed, "the cluster does not accept the worker's login: check its kubeconfig"}
	case apierrors.IsForbidden(err) && strings.Contains(status.Message, " cannot "):
		return refusalError{sandbox.CodeFailed,
			"the worker lacks a right in the cluster; see: respawn doctor: " + afterForbidden(status.Message)}
	}
	return refusalError{sandbox.CodeFailed, "Kubernetes refused: " + afterForbidden(status.Message)}
}

// isOverQuota goes by the message, since a quota, RBAC and Pod Security all answer 403.
func isOverQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
}

// afterForbidden leaves out the name of the object, which says nothing to a user.
func afterForbidden(message string) string {
	if _, reason, found := strings.Cut(message, " is forbidden: "); found {
		return reason
	}
	return message
}

func (r *Runtime) isAPIReady(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	err := r.core.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	return err == nil || apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) || apierrors.IsNotFound(err)
}

// finalIfRefused is for the calls that make something, where a user waits to hear why that cannot be.
func finalIfRefused(err error) error {
	if refusal, ok := errors.AsType[refusalError](err); ok {
		return refusal.code.Errorf("%s", refusal.message)
	}
	return err
}

// explainDeletion is [Runtime.explain], but takes an object that is gone, or has been replaced, for deleted.
func (r *Runtime) explainDeletion(ctx context.Context, err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return r.explain(ctx, err)
}

// quotaLag is how long a quota may go on counting what has been deleted.
const quotaLag = 4 * time.Second

// despiteQuotaLag calls create again for as long as a quota's refusal may be out of date.
func despiteQuotaLag(create func() error) error {
	deadline := time.Now().Add(quotaLag)
	for {
		err := create()
		if !isOverQuota(err) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(quotaLag / 8)
	}
}
