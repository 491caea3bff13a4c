package guest

import (
	"sync"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
)

// gate admits turns, commands and connections, and knows how long there has been none.
type gate struct {
	mu sync.Mutex
	// configured: the guest has its environment. ready: setup has succeeded too.
	configured, ready, closed bool
	users                     int
	lastUsed                  time.Time
}

var errNotReady = guestapi.CodeNotReady.Errorf("the sandbox is not running")

// enter admits one user. Commands need no setup, so that people can mend a setup that fails.
func (g *gate) enter(needsSetup bool) (leave func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed || (needsSetup && !g.ready) {
		return nil, errNotReady
	}
	g.users++
	return sync.OnceFunc(func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.users--
		g.lastUsed = time.Now()
	}), nil
}

func (g *gate) status() guestapi.Status {
	g.mu.Lock()
	defer g.mu.Unlock()
	status := guestapi.Status{Ready: g.ready, Closed: g.closed}
	if g.users == 0 {
		status.IdleFor = max(time.Since(g.lastUsed), 1)
	}
	return status
}

func (g *gate) closeIfIdle(idleFor time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = g.closed || (g.users == 0 && time.Since(g.lastUsed) >= idleFor)
}

func (g *gate) reopen() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = !g.configured
}

func (g *gate) setConfigured() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.configured, g.closed = true, false
}

func (g *gate) setReady(ready bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.ready = ready && g.configured
}

// shut closes the gate until the guest is configured again.
func (g *gate) shut() (wasReady bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	wasReady = g.ready
	g.configured, g.ready, g.closed = false, false, true
	return wasReady
}
