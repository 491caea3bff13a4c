package gateway

import (
	"context"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/respawn/respawn/sandbox"
)

const dialTimeout = 30 * time.Second

// dial opens a tunnel's connection to a destination that is allowed, and puts it on record.
func (c *client) dial(ctx context.Context, to destination) (net.Conn, error) {
	upstream, err := c.outside.proxyFor(to, true)
	if err != nil {
		return nil, err
	}
	if upstream == nil {
		return c.dialDirect(ctx, to)
	}
	if err := c.checkForUpstream(ctx, to); err != nil {
		return nil, err
	}
	return c.outside.dialThrough(ctx, upstream, to)
}

// dialTLS is [client.dial] with a handshake, which verifies the host.
func (c *client) dialTLS(ctx context.Context, to destination) (net.Conn, error) {
	conn, err := c.dial(ctx, to)
	if err != nil {
		return nil, err
	}
	return c.outside.startTLS(ctx, conn, to.host)
}

// dialDirect checks each address at the moment that it is connected to, so a name cannot change in between.
func (c *client) dialDirect(ctx context.Context, to destination) (net.Conn, error) {
	dialer := net.Dialer{
		Timeout:  dialTimeout,
		Resolver: c.box.gateway.resolver,
		Control: func(_, address string, _ syscall.RawConn) error {
			parsed, err := netip.ParseAddrPort(address)
			if err != nil {
				return err
			}
			return c.checkAddress(to, parsed)
		},
	}
	conn, err := dialer.DialContext(ctx, "tcp", to.String())
	if refused, isRefusal := asRefusal(err); isRefusal {
		return nil, c.recordRefusal(refused)
	}
	c.recordAllowed(to, conn)
	return conn, err
}

// checkForUpstream checks the addresses of a host that an upstream proxy is to connect to, and puts it on record. A
// name that cannot be looked up here is left to that proxy, since many networks that have one resolve no outside names.
func (c *client) checkForUpstream(ctx context.Context, to destination) error {
	addresses, _ := c.box.gateway.resolver.LookupNetIP(ctx, "ip", to.host)
	for _, address := range addresses {
		if refused, isRefusal := asRefusal(c.checkAddress(to, netip.AddrPortFrom(address, to.port))); isRefusal {
			return c.recordRefusal(refused)
		}
	}
	c.recordAllowed(to, nil)
	return ctx.Err()
}

// checkAddress refuses a private address that no rule names.
func (c *client) checkAddress(to destination, address netip.AddrPort) error {
	address = netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
	if !sandbox.IsPrivateAddress(address.Addr()) && !isOwnAddress(address) {
		return nil
	}
	c.reachedPrivate.Store(true)
	if p := c.policy(); !p.allowsPrivate(address) {
		return p.refusePrivate(to, address)
	}
	return nil
}

// isOwnAddress reports whether an address is this machine's. Even a public one is then reached from inside the firewall
// that guards the machine's ports. It asks the kernel for a route, and sends nothing.
func isOwnAddress(address netip.AddrPort) bool {
	route, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(address))
	if err != nil {
		return false // There is no route to it.
	}
	defer route.Close()
	source, _ := route.LocalAddr().(*net.UDPAddr)
	return source.AddrPort().Addr().Unmap() == address.Addr()
}

// recordAllowed takes the connection to the host itself, or nil if there is none.
func (c *client) recordAllowed(to destination, conn net.Conn) {
	connection := sandbox.Connection{Host: to.host, Port: to.port, Allowed: true, Rule: c.policy().ruleFor(to)}
	if conn != nil {
		remote, _ := conn.RemoteAddr().(*net.TCPAddr)
		if address := remote.AddrPort().Addr().Unmap(); sandbox.IsPrivateAddress(address) && address.String() != to.host {
			connection.Address = address.String()
		}
	}
	c.box.record.add(connection)
}
