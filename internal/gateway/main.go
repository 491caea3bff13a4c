// Package gateway is the one way out of a sandbox that has egress in its spec. It runs beside the sandboxes of a host,
// as "respawn-guest gateway", and outlives workers. Those give it each sandbox's rules and secrets, which it keeps in
// memory alone.
//
// A connection goes from accept.go, which finds its sandbox, to proxy.go, which checks what it asks for. A host that
// gets no secret is tunnelled to (tunnel.go). For one that does, the gateway ends TLS and forwards each request
// (intercept.go, forward.go). Either way only dial.go connects to anything.
package gateway

import (
	"context"
	"flag"
	"net"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/respawn/respawn/internal/duplex"
)

// Main runs a gateway until a signal ends it.
func Main(args []string) error {
	flags := flag.NewFlagSet("gateway", flag.ContinueOnError)
	control := flags.String("control", "", "the socket on which workers call")
	network := flags.String("network", "unix", "unix or tcp")
	address := flags.String("listen", "", "where guests connect")
	probe := flags.String("probe", "", "a TCP address that a sandbox must not be able to reach")
	if err := flags.Parse(args); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	syscall.Umask(0o077) // The sockets are for the gateway's own user.

	g := New()
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return listenAndServe(groupCtx, *network, *address, g.ServeGuest) })
	group.Go(func() error { return listenAndServe(groupCtx, "unix", *control, g.ServeWorker) })
	if *probe != "" {
		group.Go(func() error { return listenAndServe(groupCtx, "tcp", *probe, func(c net.Conn) { _ = c.Close() }) })
	}
	return group.Wait()
}

// listenAndServe returns nil once ctx has ended.
func listenAndServe(ctx context.Context, network, address string, serve func(net.Conn)) error {
	if network == "unix" {
		_ = os.Remove(address) // A gateway that was killed leaves its socket behind.
	}
	listener, err := new(net.ListenConfig).Listen(ctx, network, address)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	duplex.Serve(listener, serve)
	return nil
}
