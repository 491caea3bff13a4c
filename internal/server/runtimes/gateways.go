package runtimes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/respawn/respawn/internal/gatewayapi"
	"github.com/respawn/respawn/internal/guestapi"
)

// gatewayCallTimeout is how long a gateway gets to answer.
const gatewayCallTimeout = 15 * time.Second

// Gateways has one connection to each of a host's gateways that has been needed.
type Gateways struct {
	// Config returns what each gateway is given first.
	Config func() (gatewayapi.Config, error)

	runtime      GatewayKeeper
	disconnected chan struct{}
	// connecting lets one caller at a time dial.
	connecting sync.Mutex
	// mu guards clients, which goes by the gateways' names.
	mu      sync.Mutex
	clients map[string]*guestapi.Client
}

// NewGateways connects to nothing yet.
func NewGateways(runtime GatewayKeeper, config func() (gatewayapi.Config, error)) *Gateways {
	return &Gateways{
		Config:       config,
		runtime:      runtime,
		disconnected: make(chan struct{}, 1),
		clients:      map[string]*guestapi.Client{},
	}
}

// Disconnected has a value once a connection has ended.
func (g *Gateways) Disconnected() <-chan struct{} { return g.disconnected }

// Each calls visit for each gateway that sandboxes may be led to, after starting one if there is none.
func (g *Gateways) Each(ctx context.Context, visit func(context.Context, *guestapi.Client) error) error {
	names, err := g.runtime.Gateways(ctx)
	if err != nil {
		return err
	}
	var failures error
	for _, name := range names {
		client, err := g.connect(ctx, name)
		if err == nil {
			err = visit(ctx, client)
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("the gateway %s: %w", name, err))
		}
	}
	return failures
}

// Connected returns the connections that are open. It starts no gateway.
func (g *Gateways) Connected() []*guestapi.Client {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Values(g.clients))
}

func (g *Gateways) connect(ctx context.Context, name string) (*guestapi.Client, error) {
	g.connecting.Lock()
	defer g.connecting.Unlock()
	g.mu.Lock()
	client := g.clients[name]
	g.mu.Unlock()
	if client != nil {
		return client, nil
	}
	client, err := g.dial(ctx, name)
	if err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.clients[name] = client
	go g.forgetWhenGone(name, client)
	return client, nil
}

func (g *Gateways) dial(ctx context.Context, name string) (*guestapi.Client, error) {
	config, err := g.Config()
	if err != nil {
		return nil, err
	}
	// The connection is for all callers, so the one that makes it must not end it by leaving.
	conn, err := g.runtime.DialGateway(context.WithoutCancel(ctx), name)
	if err != nil {
		return nil, err
	}
	client, err := guestapi.NewClient(conn)
	if err != nil {
		return nil, err
	}
	if _, err := CallGateway(ctx, client, gatewayapi.Configure, config); err != nil {
		_ = client.Close()
		return nil, err
	}
	return client, nil
}

func (g *Gateways) forgetWhenGone(name string, client *guestapi.Client) {
	<-client.Gone()
	g.mu.Lock()
	delete(g.clients, name)
	g.mu.Unlock()
	select {
	case g.disconnected <- struct{}{}:
	default:
	}
}

// Close hangs up on every gateway. They go on running.
func (g *Gateways) Close() {
	for _, client := range g.Connected() {
		_ = client.Close() // The connection is of no more use, however it closes.
	}
}

// CallGateway makes a call, and hangs up on a gateway that does not answer.
func CallGateway[In, Out any](
	ctx context.Context, gateway *guestapi.Client, call guestapi.Call[In, Out], in In,
) (Out, error) {
	defer time.AfterFunc(gatewayCallTimeout, func() { _ = gateway.Close() }).Stop()
	return call.Do(ctx, gateway, in)
}

// ReadGateway is [CallGateway] for a stream that is the JSON of an Out.
func ReadGateway[Out, In any](
	ctx context.Context, gateway *guestapi.Client, stream guestapi.Stream[In], in In,
) (out Out, err error) {
	defer time.AfterFunc(gatewayCallTimeout, func() { _ = gateway.Close() }).Stop()
	answer, err := stream.Open(ctx, gateway, in, nil)
	if err != nil {
		return out, err
	}
	defer answer.Close()
	err = json.NewDecoder(answer).Decode(&out)
	return out, err
}
