package gateway

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/respawn/respawn/internal/gatewayapi"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// Gateway has the sandboxes that workers have admitted. Its methods answer the calls of gatewayapi.
type Gateway struct {
	// resolver is nil but in tests.
	resolver *net.Resolver
	// outside is set before any sandbox is admitted.
	outside   atomic.Pointer[outside]
	ungreeted ungreeted

	// mu guards the maps, which have the same values.
	mu           sync.Mutex
	byID         map[string]*box
	byCredential map[gatewayapi.Credential]*box
}

// New returns a gateway that lets nothing through.
func New() *Gateway {
	return &Gateway{byID: map[string]*box{}, byCredential: map[gatewayapi.Credential]*box{}}
}

// ServeWorker answers the calls on one worker's connection until it ends.
func (g *Gateway) ServeWorker(conn net.Conn) {
	mux := http.NewServeMux()
	gatewayapi.Configure.Handle(mux, g.configure)
	gatewayapi.Admit.Handle(mux, g.admit)
	gatewayapi.Dismiss.Handle(mux, g.dismiss)
	gatewayapi.List.Handle(mux, g.list)
	gatewayapi.Connections.Handle(mux, g.sendConnections)
	_ = guestapi.Serve(conn, mux) // The worker has left.
}

func (g *Gateway) configure(_ context.Context, config gatewayapi.Config) (guestapi.None, error) {
	g.outside.Store(newOutside(config))
	return guestapi.None{}, nil
}

func (g *Gateway) admit(_ context.Context, admission gatewayapi.Admission) (guestapi.None, error) {
	policy, err := newPolicy(admission)
	if err != nil {
		return guestapi.None{}, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	b := g.byID[admission.SandboxID]
	if b == nil {
		b = newBox(g, policy)
		g.byID[admission.SandboxID] = b
	}
	b.admittedAt = time.Now()
	if earlier := b.policy.Load(); admission.Revision >= earlier.Revision {
		delete(g.byCredential, earlier.Identity.Credential())
		g.byCredential[admission.Identity.Credential()] = b
		b.enforce(policy)
	}
	return guestapi.None{}, nil
}

func (g *Gateway) dismiss(_ context.Context, dismissal gatewayapi.Dismissal) (guestapi.None, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if b := g.byID[dismissal.SandboxID]; b != nil && time.Since(b.admittedAt) >= dismissal.Ago {
		delete(g.byID, dismissal.SandboxID)
		delete(g.byCredential, b.policy.Load().Identity.Credential())
		b.dismiss()
	}
	return guestapi.None{}, nil
}

func (g *Gateway) list(_ context.Context, _ guestapi.None, _ io.Reader, output io.Writer) error {
	var admitted []gatewayapi.Admitted
	g.mu.Lock()
	for id, b := range g.byID {
		inForce := b.policy.Load()
		admitted = append(admitted, gatewayapi.Admitted{
			SandboxID:      id,
			User:           inForce.User,
			Grants:         inForce.Grants,
			LastConnection: b.record.lastTime(),
		})
	}
	g.mu.Unlock()
	return json.NewEncoder(output).Encode(admitted)
}

func (g *Gateway) sendConnections(_ context.Context, sandboxID string, _ io.Reader, output io.Writer) error {
	g.mu.Lock()
	b := g.byID[sandboxID]
	g.mu.Unlock()
	var connections []sandbox.Connection
	if b != nil {
		connections = b.record.all()
	}
	return json.NewEncoder(output).Encode(connections)
}
