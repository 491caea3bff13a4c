package guest

import (
	"sync"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
)

// gate admits turns, commands and connections, and knows how long there has been none.
type gate struct {
	mu         sync.Mutex
	configured bool // the guest has its environment
	ready      bool // setup has succeeded as well
	closed     bool // nothing is admitted
	inside     int  // how many have entered and not left
	lastUsed   time.Time
}

var errNotReady = guestapi.CodeNotReady.Errorf("the sandbox is not running")

// enter admits work that needs no setup. Commands are such work, so that people can mend a setup that fails.
func (g *gate) enter() (leave func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil, errNotReady
	}
	g.inside++
	return sync.OnceFunc(g.leave), nil
}

// enterIfReady admits the work of an agent, which needs setup to have succeeded.
func (g *gate) enterIfReady() (leave func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed || !g.ready {
		return nil, errNotReady
	}
	g.inside++
	return sync.OnceFunc(g.leave), nil
}

// enterAnyway counts work that has begun without asking, even if the gate is closed.
func (g *gate) enterAnyway() (leave func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inside++
	return sync.OnceFunc(g.leave)
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inside--
	g.lastUsed = time.Now()
}

func (g *gate) status() guestapi.Status {
	g.mu.Lock()
	defer g.mu.Unlock()
	status := guestapi.Status{Ready: g.ready, Closed: g.closed}
	if g.inside == 0 {
		status.IdleFor = max(time.Since(g.lastUsed), time.Nanosecond) // 0 would mean that it is in use
	}
	return status
}

func (g *gate) closeIfIdle(idleFor time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.inside == 0 && time.Since(g.lastUsed) >= idleFor {
		g.closed = true
	}
}

// reopen undoes closeIfIdle. A gate that is not configured stays closed.
func (g *gate) reopen() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = !g.configured
}

func (g *gate) setConfigured() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.configured = true
	g.closed = false
}

// setReady records how setup ended. A run that ends after closeUntilConfigured does not count.
func (g *gate) setReady(ready bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.ready = ready && g.configured
}

func (g *gate) closeUntilConfigured() (wasReady bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	wasReady = g.ready
	g.configured = false
	g.ready = false
	g.closed = true
	return wasReady
}
