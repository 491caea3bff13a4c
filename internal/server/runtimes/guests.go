package runtimes

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// Guests is a runtime with one connection to each guest that has been needed.
type Guests struct {
	Runtime
	// OnConnect, if set, is called with each new connection, in a goroutine of its own.
	OnConnect func(container string, guest *guestapi.Client)
	// OnStall, if set, is called for a running container whose guest has stopped answering.
	OnStall func(container string)

	dialing singleflight.Group
	// clients has a *guestapi.Client by its container's name.
	clients sync.Map
}

// Guest returns the connection to a container's guest. The error has [guestapi.CodeNotReady] if the
// container is not running. A connection that was open when the container was paused stays, silent.
func (g *Guests) Guest(ctx context.Context, container string) (*guestapi.Client, error) {
	if client := g.Connected(container); client != nil {
		return client, nil
	}
	// Callers share one dial, so the one that began it must not end it for the others by leaving.
	connect := func() (any, error) { return g.connect(context.WithoutCancel(ctx), container) }
	select {
	case dialled := <-g.dialing.DoChan(container, connect):
		client, _ := dialled.Val.(*guestapi.Client)
		return client, dialled.Err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Connected returns the connection that is open, or nil. With one, the container is running or paused.
func (g *Guests) Connected(container string) *guestapi.Client {
	stored, _ := g.clients.Load(container)
	client, ok := stored.(*guestapi.Client)
	if !ok {
		return nil
	}
	select {
	case <-client.Gone():
		return nil
	default:
		return client
	}
}

func (g *Guests) connect(ctx context.Context, container string) (*guestapi.Client, error) {
	if client := g.Connected(container); client != nil {
		return client, nil
	}
	conn, err := g.Dial(ctx, container)
	if err != nil {
		state, inspectErr := g.Inspect(ctx, Containers, container)
		if inspectErr == nil && state != sandbox.Running {
			return nil, guestapi.CodeNotReady.Errorf("the sandbox's container is not running")
		}
		return nil, err
	}
	client, err := guestapi.NewClient(conn)
	if err != nil {
		return nil, err
	}
	g.clients.Store(container, client)
	go g.monitor(ctx, container, client)
	if g.OnConnect != nil {
		go g.OnConnect(container, client)
	}
	return client, nil
}

// monitor forgets a connection once it has ended, and ends one whose guest has stopped answering. So no
// call to a guest waits for ever, however long it may take while the guest lives.
func (g *Guests) monitor(ctx context.Context, container string, client *guestapi.Client) {
	stalled := g.awaitStall(ctx, container, client)
	if stalled {
		client.CloseStalled()
	}
	g.clients.CompareAndDelete(container, client)
	if stalled && g.OnStall != nil {
		g.OnStall(container)
	}
}

const (
	pingInterval = 10 * time.Second
	// maxSilentIntervals is how many of those a guest that is not paused gets to answer a ping.
	maxSilentIntervals = 4
)

// awaitStall returns true once a guest has stopped answering, and false once its connection has ended.
func (g *Guests) awaitStall(ctx context.Context, container string, client *guestapi.Client) bool {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	answered := make(chan error, 1)
	// ticksUnanswered counts from the tick at which the ping was sent. It is 0 while none is awaited.
	ticksUnanswered := 0
	for ticksUnanswered <= maxSilentIntervals {
		select {
		case <-client.Gone():
			return false
		case <-answered:
			ticksUnanswered = 0
		case <-ticker.C:
			if ticksUnanswered == 0 {
				go func() { answered <- client.Ping() }()
			}
			ticksUnanswered++
			if ticksUnanswered >= maxSilentIntervals && g.isPaused(ctx, container) {
				ticksUnanswered = 1 // A paused guest cannot answer, so the wait for the same ping starts over.
			}
		}
	}
	return true
}

// isPaused returns false if the runtime does not answer, so that its outage cannot make a call wait for ever.
func (g *Guests) isPaused(ctx context.Context, container string) bool {
	state, _ := g.Inspect(ctx, Containers, container)
	return state == sandbox.Paused
}

func (g *Guests) hangUp(container string) {
	if client := g.Connected(container); client != nil {
		_ = client.Close() // The connection is of no more use, however it closes.
	}
}

// Stop hangs up first, since an open stream can hold up a container's stop.
func (g *Guests) Stop(ctx context.Context, container string) error {
	g.hangUp(container)
	return g.Runtime.Stop(ctx, container)
}

// Halt hangs up first, so that no call is made on a connection whose end has yet to show.
func (g *Guests) Halt(ctx context.Context, container string) error {
	g.hangUp(container)
	return g.Runtime.Halt(ctx, container)
}

// Remove hangs up first, as Stop does.
func (g *Guests) Remove(ctx context.Context, kind Kind, name string) error {
	g.hangUp(name)
	return g.Runtime.Remove(ctx, kind, name)
}

// Close hangs up on every guest. They go on running.
func (g *Guests) Close() {
	for container := range g.clients.Range {
		name, _ := container.(string)
		g.hangUp(name)
	}
}
