package sshd

import (
	"context"
	"net"

	"golang.org/x/crypto/ssh"
)

// These are the payloads of the requests that start and cancel a remote forward, and of the reply that has its port.
type (
	portForward struct {
		Host string
		Port uint32
	}
	socketForward struct{ Path string }
	boundPort     struct{ Port uint32 }
)

// remoteForwards are those of ssh -R: they listen in the sandbox, and pass each connection to the client.
type remoteForwards struct {
	client ssh.Conn
	// listeners has each by the name that the client knows it by.
	listeners map[endpoint]net.Listener
}

// serveRemoteForwards answers the requests that belong to no channel, until the connection ends.
func serveRemoteForwards(ctx context.Context, client ssh.Conn, requests <-chan *ssh.Request) {
	f := remoteForwards{client: client, listeners: map[endpoint]net.Listener{}}
	for request := range requests {
		if err := f.handle(ctx, request); err != nil {
			_ = request.Reply(false, nil) // if the connection has ended, so does the loop
		}
	}
	for _, listener := range f.listeners {
		_ = listener.Close()
	}
}

// handle replies to a request, unless it returns an error.
func (f remoteForwards) handle(ctx context.Context, request *ssh.Request) error {
	switch request.Type {
	case "tcpip-forward":
		return withPayload(request, func(p portForward) error { return f.listenOnPort(ctx, request, p) })
	case "streamlocal-forward@openssh.com":
		return withPayload(request, func(s socketForward) error { return f.listenOnSocket(ctx, request, s) })
	case "cancel-tcpip-forward":
		return withPayload(request, func(p portForward) error { return f.cancel(request, portEndpoint(p.Host, p.Port)) })
	case "cancel-streamlocal-forward@openssh.com":
		return withPayload(request, func(s socketForward) error { return f.cancel(request, socketEndpoint(s.Path)) })
	}
	return errRefused
}

// listenOnPort binds to loopback whatever was asked, so that a forward opens the user's machine to this sandbox alone.
func (f remoteForwards) listenOnPort(ctx context.Context, request *ssh.Request, forward portForward) error {
	local := portEndpoint("127.0.0.1", forward.Port)
	if net.ParseIP(forward.Host).IsLoopback() {
		local = portEndpoint(forward.Host, forward.Port)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, local.network, local.address)
	if err != nil {
		return err
	}
	_, port := hostAndPort(listener.Addr())
	f.listeners[portEndpoint(forward.Host, port)] = listener

	// The client must know the port before it is offered a connection.
	err = request.Reply(true, ssh.Marshal(boundPort{Port: port}))
	go f.accept(listener, "forwarded-tcpip", func(conn net.Conn) []byte {
		originHost, originPort := hostAndPort(conn.RemoteAddr())
		return ssh.Marshal(portChannel{Host: forward.Host, Port: port, OriginHost: originHost, OriginPort: originPort})
	})
	return err
}

func hostAndPort(address net.Addr) (host string, port uint32) {
	tcp, _ := address.(*net.TCPAddr)
	return tcp.IP.String(), uint32(tcp.Port)
}

func (f remoteForwards) listenOnSocket(ctx context.Context, request *ssh.Request, forward socketForward) error {
	local := socketEndpoint(forward.Path)
	listener, err := new(net.ListenConfig).Listen(ctx, local.network, local.address)
	if err != nil {
		return err
	}
	f.listeners[local] = listener

	err = request.Reply(true, nil)
	go f.accept(listener, "forwarded-streamlocal@openssh.com", func(net.Conn) []byte {
		return ssh.Marshal(forwardedSocketChannel{Path: forward.Path})
	})
	return err
}

func (f remoteForwards) cancel(request *ssh.Request, name endpoint) error {
	listener, found := f.listeners[name]
	if !found {
		return errRefused
	}
	delete(f.listeners, name)
	if err := listener.Close(); err != nil {
		return err
	}
	return request.Reply(true, nil)
}

// accept offers the client a channel for each connection, until the listener is closed.
func (f remoteForwards) accept(listener net.Listener, channelType string, describe func(net.Conn) []byte) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			if channel, requests, err := f.client.OpenChannel(channelType, describe(conn)); err == nil {
				join(conn, channel, requests)
			}
		}()
	}
}
