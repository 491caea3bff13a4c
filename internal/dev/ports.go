package dev

import (
	"context"
	"errors"
	"net"
	"net/netip"
)

// FreePort returns a free port, reserved as by [HandOverPort].
func FreePort(ctx context.Context) (int, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return HandOverPort(ctx, listener)
}

// HandOverPort closes a listener and returns its port. It leaves a connection there in TIME_WAIT, so
// that for a minute the kernel picks the port for no other socket, while a server can still name it.
func HandOverPort(ctx context.Context, listener net.Listener) (int, error) {
	defer listener.Close()
	address := listener.Addr().String()
	client, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return 0, err
	}
	server, err := listener.Accept()
	if err != nil {
		return 0, errors.Join(err, client.Close())
	}
	// The server's end closes first, since the end that does is the one left in TIME_WAIT.
	err = server.Close()
	port := int(netip.MustParseAddrPort(address).Port())
	return port, errors.Join(err, client.Close())
}
