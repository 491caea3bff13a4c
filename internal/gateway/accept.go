package gateway

import (
	"container/list"
	"io"
	"net"
	"sync"
	"time"

	"github.com/respawn/respawn/internal/gatewayapi"
)

// ServeGuest serves one connection of a sandbox's until it ends.
func (g *Gateway) ServeGuest(conn net.Conn) {
	defer conn.Close()
	credential, err := g.ungreeted.readCredential(conn)
	if err != nil {
		return
	}
	g.mu.Lock()
	b := g.byCredential[credential]
	g.mu.Unlock()
	if b == nil {
		answer(conn, gatewayapi.NotAdmitted)
		return
	}
	if !b.slots.TryAcquire(1) {
		answer(conn, gatewayapi.Busy)
		return
	}
	defer b.slots.Release(1)
	answer(conn, gatewayapi.Accepted)
	b.serve(conn)
}

func answer(conn net.Conn, answer gatewayapi.Answer) {
	_, _ = conn.Write([]byte{byte(answer)}) // If the guest has left, the next read says so.
}

const (
	greetingTimeout = 10 * time.Second
	maxUngreeted    = 1024
)

// ungreeted has the connections whose credential has yet to come, and which so count against no sandbox. A guest
// sends its own at once. So when there are too many it is the oldest that is closed, and a flood keeps nobody out.
type ungreeted struct {
	mu sync.Mutex
	// conns has net.Conn values, the oldest first.
	conns list.List
}

func (u *ungreeted) readCredential(conn net.Conn) (credential gatewayapi.Credential, err error) {
	defer u.remove(u.add(conn))
	if err := conn.SetReadDeadline(time.Now().Add(greetingTimeout)); err != nil {
		return credential, err
	}
	if _, err := io.ReadFull(conn, credential[:]); err != nil {
		return credential, err
	}
	return credential, conn.SetReadDeadline(time.Time{})
}

func (u *ungreeted) add(conn net.Conn) *list.Element {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.conns.Len() >= maxUngreeted {
		oldest, _ := u.conns.Remove(u.conns.Front()).(net.Conn)
		_ = oldest.Close()
	}
	return u.conns.PushBack(conn)
}

func (u *ungreeted) remove(element *list.Element) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.conns.Remove(element)
}
