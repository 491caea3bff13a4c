package kubernetes

import (
	"context"
	"io"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

var errNoGateway = sandbox.CodeInvalid.Errorf("egress: there is no gateway on Kubernetes")

// Gateways implements [runtimes.Runtime].
func (r *Runtime) Gateways(context.Context) ([]string, error) { return nil, errNoGateway }

// DialGateway implements [runtimes.Runtime].
func (r *Runtime) DialGateway(context.Context, string) (io.ReadWriteCloser, error) {
	return nil, errNoGateway
}

// GatewayRoute implements [runtimes.Runtime].
func (r *Runtime) GatewayRoute(context.Context) (guestapi.GatewayRoute, error) {
	return guestapi.GatewayRoute{}, errNoGateway
}

// Confinement implements [runtimes.Runtime].
func (r *Runtime) Confinement(context.Context, string) (runtimes.Confinement, error) {
	return "", errNoGateway
}
