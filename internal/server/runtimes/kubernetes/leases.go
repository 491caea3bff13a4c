package kubernetes

import (
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respawn/respawn/internal/pace"
)

// A lock or a reservation is held for as long as its Lease exists and has not expired. The library's leader election
// does not fit: it polls by the second, and leaves its Lease behind.

const (
	lockDuration      = 15 * time.Second
	lockRenewInterval = lockDuration / 5
)

func (r *Runtime) newLease(name string, duration time.Duration) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name:   r.leaseName(name),
			Labels: map[string]string{labelInstallation: r.Installation},
		},
		Spec: coordinationv1.LeaseSpec{
			RenewTime:            new(metav1.NowMicro()),
			LeaseDurationSeconds: new(int32(duration.Seconds())),
		},
	}
}

func (r *Runtime) leaseName(name string) string { return name + "." + r.Installation }

func hasExpired(lease *coordinationv1.Lease) bool {
	renewed, seconds := lease.Spec.RenewTime, lease.Spec.LeaseDurationSeconds
	return renewed == nil || seconds == nil || time.Since(renewed.Time) > time.Duration(*seconds)*time.Second
}

// Lock implements [runtimes.Pool].
func (r *Runtime) Lock(ctx context.Context, name string) (unlock func(), err error) {
	began := time.Now()
	for {
		// A creation that was cut short could leave a lease that nobody renews or deletes.
		lease, err := r.leases.Create(context.WithoutCancel(ctx), r.newLease(name, lockDuration), metav1.CreateOptions{})
		if err == nil {
			return r.hold(ctx, lease), nil
		}
		if apierrors.IsAlreadyExists(err) {
			lease, err = r.leases.Get(ctx, r.leaseName(name), metav1.GetOptions{})
			if err == nil {
				err = r.deleteIfExpired(ctx, lease)
			}
			err = ignoreNotFound(err)
		}
		if err != nil {
			return nil, finalIfRefused(r.explain(ctx, err))
		}
		if err := pace.Sleep(ctx, pollInterval(began)); err != nil {
			return nil, err
		}
	}
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// hold renews a lease until the function that it returns is called. Whatever fails there, the lease expires.
func (r *Runtime) hold(ctx context.Context, lease *coordinationv1.Lease) (release func()) {
	ctx = context.WithoutCancel(ctx)
	holding, stopHolding := context.WithCancel(ctx)
	go func() {
		for pace.Sleep(holding, lockRenewInterval) == nil {
			current, err := r.leases.Get(holding, lease.Name, metav1.GetOptions{})
			if err == nil && current.UID == lease.UID {
				_ = r.renew(holding, current)
			}
		}
	}()
	return func() {
		stopHolding()
		_ = r.leases.Delete(ctx, lease.Name, exactly(lease))
	}
}

func (r *Runtime) renew(ctx context.Context, lease *coordinationv1.Lease) error {
	lease.Spec.RenewTime = new(metav1.NowMicro())
	_, err := r.leases.Update(ctx, lease, metav1.UpdateOptions{})
	return err
}

// deleteIfExpired leaves a lease that has been renewed since it was read.
func (r *Runtime) deleteIfExpired(ctx context.Context, lease *coordinationv1.Lease) error {
	if !hasExpired(lease) {
		return nil
	}
	err := r.leases.Delete(ctx, lease.Name, *metav1.NewRVDeletionPrecondition(lease.ResourceVersion))
	if apierrors.IsConflict(err) {
		return nil
	}
	return ignoreNotFound(err)
}

func (r *Runtime) removeExpiredLeases(ctx context.Context) error {
	listed, err := r.leases.List(ctx, r.having(labelInstallation, ""))
	if err != nil {
		return r.explain(ctx, err)
	}
	for _, lease := range listed.Items {
		err = errors.Join(err, r.deleteIfExpired(ctx, &lease))
	}
	return r.explain(ctx, err)
}

func reservationName(sandboxID string) string { return "respawn-slot-" + sandboxID }

// Reserve implements [runtimes.Pool].
func (r *Runtime) Reserve(ctx context.Context, sandboxID string, duration time.Duration) error {
	wanted := r.newLease(reservationName(sandboxID), duration)
	wanted.Labels[labelSandbox] = sandboxID
	existing, err := r.leases.Get(ctx, wanted.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = r.leases.Create(ctx, wanted, metav1.CreateOptions{})
	case err == nil:
		err = r.renew(ctx, existing)
	}
	return r.explain(ctx, err)
}

// Unreserve implements [runtimes.Pool].
func (r *Runtime) Unreserve(ctx context.Context, sandboxID string) error {
	name := r.leaseName(reservationName(sandboxID))
	return r.explainDeletion(ctx, r.leases.Delete(ctx, name, metav1.DeleteOptions{}))
}

// Reservations implements [runtimes.Pool].
func (r *Runtime) Reservations(ctx context.Context) ([]string, error) {
	listed, err := r.leases.List(ctx, r.having(labelSandbox, ""))
	if err != nil {
		return nil, r.explain(ctx, err)
	}
	var sandboxIDs []string
	for _, lease := range listed.Items {
		if !hasExpired(&lease) {
			sandboxIDs = append(sandboxIDs, lease.Labels[labelSandbox])
		}
	}
	return sandboxIDs, nil
}
