package gateway

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/duplex"
	"github.com/respawn/respawn/sandbox"
)

// firstByteWait is how long a client gets to start TLS, on a port where it may be the server that speaks first.
const firstByteWait = 2 * time.Second

// intercept serves a tunnel whose requests the gateway reads: one to a host that gets a secret, or one for plain HTTP.
// What is not HTTP, such as SSH to that host, is tunnelled, and gets no secret.
func (c *client) intercept(ctx context.Context, conn duplex.Buffered, to destination) {
	var hosts []sandbox.HostRule
	for _, secret := range c.policy().secretsFor(to) {
		hosts = append(hosts, secret.Hosts...)
	}
	hosts = slices.DeleteFunc(hosts, func(host sandbox.HostRule) bool { return !to.matches(host) })

	if !to.isWebPort() && !slices.ContainsFunc(hosts, sandbox.HostRule.HasPort) {
		_ = conn.SetReadDeadline(time.Now().Add(firstByteWait))
	}
	isTLS := startsWithTLS(conn)
	_ = conn.SetReadDeadline(time.Time{})
	forward := func(w http.ResponseWriter, r *http.Request) {
		if err := c.checkHostHeader(r, to); err != nil {
			fail(w, to, err)
			return
		}
		c.forward(w, r, to, isTLS)
	}

	switch {
	case isTLS && len(hosts) > 0:
		serveHTTP(ctx, c.endTLS(conn, to), forward)
	case !isTLS && (to.port == httpPort || slices.ContainsFunc(hosts, sandbox.HostRule.IsPlain)):
		serveHTTP(ctx, conn, forward)
	default:
		if server, err := c.dial(ctx, to); err == nil {
			c.tunnel(ctx, conn, server, to)
		}
	}
}

// checkHostHeader refuses a request for another host than its tunnel's, which a shared server would give the secret to.
func (c *client) checkHostHeader(r *http.Request, tunnel destination) error {
	asked, valid := parseDestination(r.Host, tunnel.port)
	switch {
	case !valid:
		return c.recordRefusal(refuseOtherHost(tunnel, tunnel))
	case asked != tunnel:
		return c.recordRefusal(refuseOtherHost(asked, tunnel))
	}
	return nil
}

// endTLS answers a client's handshake as a host, with a certificate from its sandbox's own authority.
func (c *client) endTLS(conn net.Conn, to destination) net.Conn {
	return tls.Server(conn, &tls.Config{
		NextProtos:     []string{"http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.policy().certify(to.host) },
	})
}

// certify costs about as much as the handshake does, so nothing is kept for the next connection.
func (p *policy) certify(host string) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	const day = 24 * time.Hour
	template := &x509.Certificate{
		NotBefore:   time.Now().Add(-day),
		NotAfter:    time.Now().Add(day),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	template.Subject.Organization = []string{"respawn gateway"}
	if address := net.ParseIP(host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{host}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, p.authority.Leaf, key.Public(), p.authority.PrivateKey)
	return &tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}, err
}
