package gateway

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/respawn/respawn/internal/gatewayapi"
	"github.com/respawn/respawn/sandbox"
)

// box is a sandbox that has been admitted.
type box struct {
	gateway *Gateway
	policy  atomic.Pointer[policy]
	record  record
	slots   *semaphore.Weighted
	// admittedAt is guarded by the gateway's mu.
	admittedAt time.Time

	// mu guards clients, which is nil once the sandbox has been dismissed.
	mu      sync.Mutex
	clients map[*client]bool
}

func newBox(g *Gateway, p *policy) *box {
	b := &box{gateway: g, slots: semaphore.NewWeighted(gatewayapi.MaxConnections), clients: map[*client]bool{}}
	b.policy.Store(p)
	return b
}

func (b *box) track(c *client) (admitted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.clients != nil {
		b.clients[c] = true
	}
	return b.clients != nil
}

func (b *box) untrack(c *client) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.clients, c)
}

// enforce puts a policy in force, also for the connections that are open.
func (b *box) enforce(next *policy) {
	earlier := b.policy.Swap(next)
	isGone := func(rule sandbox.HostRule) bool { return !slices.Contains(next.Private, rule) }
	lostAnAddress := slices.ContainsFunc(earlier.Private, isGone)

	b.mu.Lock()
	defer b.mu.Unlock()
	for c := range b.clients {
		to := c.destination.Load()
		isForbidden := to != nil && next.ruleFor(*to) == ""
		if isForbidden || (lostAnAddress && c.reachedPrivate.Load()) {
			c.disconnect()
		}
	}
}

func (b *box) dismiss() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for c := range b.clients {
		c.disconnect()
	}
	b.clients = nil
}
