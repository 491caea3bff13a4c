package sshd

import (
	"context"
	"io"
	"net"
	"strconv"

	"golang.org/x/crypto/ssh"
)

// These are the payloads of the channels that carry a forwarded connection, as RFC 4254 and OpenSSH's PROTOCOL lay
// them out.
type (
	portChannel struct {
		Host       string
		Port       uint32
		OriginHost string
		OriginPort uint32
	}
	directSocketChannel struct {
		Path         string
		ReservedText string
		ReservedPort uint32
	}
	forwardedSocketChannel struct{ Path, Reserved string }
)

// endpoint is a port or a Unix socket, as package net names it.
type endpoint struct{ network, address string }

func portEndpoint(host string, port uint32) endpoint {
	return endpoint{network: "tcp", address: net.JoinHostPort(host, strconv.Itoa(int(port)))}
}

func socketEndpoint(path string) endpoint { return endpoint{network: "unix", address: path} }

func parsePortTarget(payload []byte) (endpoint, error) {
	var target portChannel
	err := ssh.Unmarshal(payload, &target)
	return portEndpoint(target.Host, target.Port), err
}

func parseSocketTarget(payload []byte) (endpoint, error) {
	var target directSocketChannel
	err := ssh.Unmarshal(payload, &target)
	return socketEndpoint(target.Path), err
}

// serveLocalForward carries one connection of ssh -L or -D, to whatever the sandbox can reach.
func serveLocalForward(ctx context.Context, offer ssh.NewChannel, parseTarget func([]byte) (endpoint, error)) {
	target, err := parseTarget(offer.ExtraData())
	if err != nil {
		_ = offer.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	conn, err := new(net.Dialer).DialContext(ctx, target.network, target.address)
	if err != nil {
		_ = offer.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	defer conn.Close()
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	join(conn, channel, requests)
}

// join carries bytes both ways, and then closes the channel. One way may end long before the other.
func join(conn net.Conn, channel ssh.Channel, requests <-chan *ssh.Request) {
	defer channel.Close()
	closedByClient := make(chan struct{})
	go func() {
		defer close(closedByClient)
		ssh.DiscardRequests(requests)
	}()
	// A copy that fails has ended as any other, since SSH has no way to pass the reason on.
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_, _ = io.Copy(channel, conn)
		_ = channel.CloseWrite()
	}()
	_, _ = io.Copy(conn, channel)
	if conn, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = conn.CloseWrite()
	}
	select {
	case <-sent:
	case <-closedByClient:
	}
}
