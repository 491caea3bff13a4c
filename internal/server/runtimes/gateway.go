package runtimes

import (
	"context"
	"io"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// GatewayKeeper is the part of a [Runtime] that runs the host's gateway, which is "respawn-guest gateway". A gateway
// outlives workers, and no sandbox can reach the socket on which it answers them.
type GatewayKeeper interface {
	// Gateways returns the names of the gateways that sandboxes may be led to. If none is running, it starts one or
	// waits a short while for one, so it returns at least one name or an error.
	Gateways(ctx context.Context) ([]string, error)
	// DialGateway opens a worker's stream to a gateway. As that of Dial, it may be cut while the gateway runs on.
	DialGateway(ctx context.Context, name string) (io.ReadWriteCloser, error)
	// GatewayRoute says how the guest of a container that is BehindGateway reaches one.
	GatewayRoute(ctx context.Context) (guestapi.GatewayRoute, error)
	// Confinement says what keeps a running or paused container that is BehindGateway from going around it. For
	// "", it says what would keep a new one.
	Confinement(ctx context.Context, container string) (Confinement, error)
}

// Confinement is what keeps a container from going around the gateway.
type Confinement string

const (
	// Confined is a container with no other way out.
	Confined Confinement = "confined"
	// PolicyNotEnforced is a pod in a cluster that does not act on its NetworkPolicy.
	PolicyNotEnforced Confinement = "policy not enforced"
	// NoIsolation is for a runtime that claims none at all.
	NoIsolation Confinement = "no isolation"
)

// NeedsGateway reports whether a container has processes behind the gateway.
func (r Resource) NeedsGateway() bool {
	return r.BehindGateway && (r.State == sandbox.Running || r.State == sandbox.Paused)
}
