package activities

import (
	"context"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// PickHost chooses a host with room, the preferred one if it can.
func (a *Activities) PickHost(ctx context.Context, preferred string) (string, error) {
	return a.host.Pick(ctx, preferred)
}

// CheckHost looks for signs of life from a host that has not taken its work.
func (a *Activities) CheckHost(ctx context.Context, name string) (steps.HostLiveness, error) {
	return a.host.Standing(ctx, name)
}

// CloseHost keeps new sandboxes off a host or, with Undo, lets them on again.
func (a *Activities) CloseHost(ctx context.Context, request wire.Request) error {
	if _, err := a.store.Host(ctx, request.Host); err != nil {
		return err
	}
	hosts, err := a.store.Hosts(ctx)
	if err != nil {
		return err
	}
	canTakeOver := func(h records.Host) bool { return h.Name != request.Host && h.Up(time.Now()) && !h.Draining }
	if !request.Undo && !slices.ContainsFunc(hosts, canTakeOver) {
		return sandbox.CodeCapacity.Errorf("no other host is up to take the sandboxes of %q; see: respawn hosts", request.Host)
	}
	return a.store.SetDraining(ctx, request.Host, !request.Undo)
}

// ListTenants lists the sandboxes of a host.
func (a *Activities) ListTenants(ctx context.Context, name string) (tenants []steps.HostedSandbox, err error) {
	records, err := a.store.All(ctx)
	for _, r := range records {
		arriving := r.Intent != nil && r.Intent.Making.Host == name && r.Intent.Making.Container != r.Current.Container
		if arriving || (r.Current.Host == name && len(r.Current.Volumes()) > 0) {
			tenants = append(tenants, steps.HostedSandbox{Name: r.Name, Live: arriving || r.State == sandbox.Running})
		}
	}
	return tenants, err
}

// Request submits a request to its sandbox's entity and waits for the result.
func (a *Activities) Request(ctx context.Context, request wire.Request) (wire.Result, error) {
	return a.host.Ops.Run(ctx, request)
}
