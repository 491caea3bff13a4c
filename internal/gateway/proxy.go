package gateway

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"

	"github.com/respawn/respawn/internal/duplex"
)

// proxy answers one request to the proxy.
func (c *client) proxy(w http.ResponseWriter, r *http.Request) {
	isConnect := r.Method == http.MethodConnect
	isTLS := isConnect || r.URL.Scheme == "https"
	to, valid := parseDestination(r.URL.Host, defaultPort(isTLS))
	if !valid || (!isTLS && r.URL.Scheme != "http") {
		failWith(w, http.StatusBadRequest, "this is a proxy: ask it for an http:// URL, or to CONNECT to a host")
		return
	}
	if isConnect {
		c.connect(w, r, to)
	} else {
		c.forward(w, r, to, isTLS)
	}
}

func defaultPort(isTLS bool) uint16 {
	if isTLS {
		return httpsPort
	}
	return httpPort
}

// checkAllowed refuses a destination that no rule matches. No name is looked up before this, since a lookup would
// carry it out of the sandbox.
func (c *client) checkAllowed(to destination) error {
	// This is noted first, so that a policy which comes in between is held against it.
	c.destination.Store(&to)
	p := c.policy()
	if p.ruleFor(to) == "" {
		c.destination.Store(nil)
		return c.recordRefusal(p.refuseUnlisted(to))
	}
	return nil
}

// connect answers a CONNECT.
func (c *client) connect(w http.ResponseWriter, r *http.Request, to destination) {
	r.Header = nil // It would be kept for as long as the tunnel is.
	if err := c.checkAllowed(to); err != nil {
		c.failToConnect(w, r, to, err)
		return
	}
	if to.port == httpPort || len(c.policy().secretsFor(to)) > 0 {
		if conn, err := openTunnel(w); err == nil {
			c.intercept(r.Context(), conn, to)
		}
		return
	}
	server, err := c.dial(r.Context(), to)
	if err != nil {
		c.failToConnect(w, r, to, err)
		return
	}
	defer server.Close()
	if conn, err := openTunnel(w); err == nil {
		c.tunnel(r.Context(), conn, server, to)
	}
}

// failToConnect tells a client why it gets no tunnel. curl, git and most others show nothing of a proxy's answer but
// its number. So where the client is sure to speak HTTP, the gateway answers as the host would.
func (c *client) failToConnect(w http.ResponseWriter, r *http.Request, to destination, cause error) {
	answer := func(w http.ResponseWriter, _ *http.Request) { fail(w, to, cause) }
	if !to.isWebPort() {
		answer(w, r)
		return
	}
	conn, err := openTunnel(w)
	if err != nil {
		return
	}
	if to.port == httpsPort {
		serveHTTP(r.Context(), c.endTLS(conn, to), answer)
	} else {
		serveHTTP(r.Context(), conn, answer)
	}
}

// openTunnel accepts a CONNECT, and takes over its connection.
func openTunnel(w http.ResponseWriter) (duplex.Buffered, error) {
	conn, buffer, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return duplex.Buffered{}, err
	}
	early, _ := buffer.Peek(buffer.Reader.Buffered()) // It has that much.
	reader := bufio.NewReader(io.MultiReader(bytes.NewReader(early), conn))
	_, err = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n")
	return duplex.Buffered{Conn: conn, Reader: reader}, err
}

// closeWith closes a connection when ctx ends, unless stop is called first.
func closeWith(ctx context.Context, conn net.Conn) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = conn.Close() })
}
