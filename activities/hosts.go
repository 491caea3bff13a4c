package activities

import (
	"context"

	"github.com/respawn/respawn/internal/server/records"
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

// ListHostedSandboxes lists the sandboxes that have volumes on a host, or are about to get a container there.
func (a *Activities) ListHostedSandboxes(ctx context.Context, host string) ([]steps.HostedSandbox, error) {
	sandboxes, err := a.store.Sandboxes(ctx)
	var hosted []steps.HostedSandbox
	for _, record := range sandboxes {
		switch {
		case isGettingContainerOn(record, host):
			hosted = append(hosted, steps.HostedSandbox{Name: record.Name, Live: true})
		case record.Current.Host == host && len(record.Current.Volumes()) > 0:
			hosted = append(hosted, steps.HostedSandbox{Name: record.Name, Live: record.State == sandbox.Running})
		}
	}
	return hosted, err
}

// isGettingContainerOn reports whether an operation in flight gives a sandbox a new container on a host.
func isGettingContainerOn(record records.Sandbox, host string) bool {
	if record.Intent == nil {
		return false
	}
	making := record.Intent.Making
	return making.Host == host && making.Container != record.Current.Container
}

// Request submits a request to its sandbox's entity and waits for the result.
func (a *Activities) Request(ctx context.Context, request wire.Request) (wire.Result, error) {
	return a.dispatch.Run(ctx, request)
}
