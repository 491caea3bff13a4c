package gateway

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
)

// client is one connection from a sandbox.
type client struct {
	box     *box
	outside *outside
	// disconnect ends the connection, and all that is being done for it.
	disconnect func()
	// direct and proxied carry its requests. They are its own, so that what they keep open is within its sandbox's limit.
	direct, proxied *http.Transport

	// A new policy is held against what the client was last allowed, and whether it has been led to a private address.
	destination    atomic.Pointer[destination]
	reachedPrivate atomic.Bool
}

// serve acts as an HTTP proxy on a connection until that ends.
func (b *box) serve(conn net.Conn) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	closeWith(ctx, conn)

	c := &client{box: b, outside: b.gateway.outside.Load(), disconnect: cancel}
	c.direct, c.proxied = c.newTransports()
	defer c.direct.CloseIdleConnections()
	defer c.proxied.CloseIdleConnections()
	if b.track(c) {
		defer b.untrack(c)
		serveHTTP(ctx, conn, c.proxy)
	}
}

func (c *client) policy() *policy { return c.box.policy.Load() }
