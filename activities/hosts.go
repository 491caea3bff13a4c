package activities

import (
	"context"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// PickHost chooses a host with room, the preferred one if it can.
func (a *Activities) PickHost(ctx context.Context, preferred string) (string, error) {
	return a.fleet.Pick(ctx, preferred)
}

// CheckHost looks for signs of life from a host that has not taken its work.
func (a *Activities) CheckHost(ctx context.Context, name string) (steps.HostLiveness, error) {
	return a.fleet.Liveness(ctx, name)
}

// CloseHost keeps new sandboxes off a host or, with Undo, lets them on again.
func (a *Activities) CloseHost(ctx context.Context, request wire.Request) error {
	if request.Undo {
		return a.fleet.Undrain(ctx, request.Host)
	}
	return a.fleet.Drain(ctx, request.Host)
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
	return a.dispatch.Run(ctx, request)
}
