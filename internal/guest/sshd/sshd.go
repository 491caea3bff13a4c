// Package sshd serves one SSH connection: shells, commands, sftp and forwards. It belongs to the guest. It does
// everything as the user of its own process and with that process's environment, and it asks a client for no login,
// since only a worker that has checked the token can reach it.
package sshd

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"

	"golang.org/x/crypto/ssh"

	"github.com/respawn/respawn/internal/pace"
)

// Server has what a connection is served with.
type Server struct {
	config *ssh.ServerConfig
	login  login
}

// New returns a server whose host key is the Ed25519 key with this seed. Its shells and commands start in dir.
// The relative paths of sftp start in this process's working folder.
func New(hostKeySeed []byte, dir string) (*Server, error) {
	if len(hostKeySeed) != ed25519.SeedSize {
		return nil, fmt.Errorf("the host key's seed has %d bytes, and needs %d", len(hostKeySeed), ed25519.SeedSize)
	}
	hostKey, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(hostKeySeed))
	if err != nil {
		return nil, err
	}
	config := &ssh.ServerConfig{NoClientAuth: true, ServerVersion: "SSH-2.0-respawn"}
	config.AddHostKey(hostKey)
	return &Server{config: config, login: currentLogin(dir)}, nil
}

// Serve returns when the client has left or has stopped answering, or when ctx ends. It may leave a read of input
// and a write of output under way.
func (s *Server) Serve(ctx context.Context, input io.Reader, output io.Writer) error {
	ctx, watchdog := pace.Watch(ctx, maxSilence, ErrSilent)
	defer watchdog.Stop()
	transport := connOf(io.TeeReader(input, watchdog), output)
	context.AfterFunc(ctx, func() { _ = transport.Close() })

	err := s.serve(ctx, transport)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrClosedPipe):
		return nil // The client left before it had logged in, as one does that only wants the host key.
	}
	return err
}

// connOf returns a connection that can be closed while its streams are blocked.
func connOf(input io.Reader, output io.Writer) net.Conn {
	near, far := net.Pipe()
	relay := func(to io.Writer, from io.Reader) {
		defer far.Close()
		_, _ = io.Copy(to, from) // however it ends, the connection is over
	}
	go relay(far, input)
	go relay(output, far)
	return near
}

func (s *Server) serve(ctx context.Context, transport net.Conn) error {
	conn, channels, requests, err := ssh.NewServerConn(transport, s.config)
	if err != nil {
		return err
	}
	go keepAsking(ctx, conn)
	go func() {
		for offer := range channels {
			go s.serveChannel(ctx, offer)
		}
	}()
	serveRemoteForwards(ctx, conn, requests)
	return nil
}

func (s *Server) serveChannel(ctx context.Context, offer ssh.NewChannel) {
	switch offer.ChannelType() {
	case "session":
		serveSession(offer, s.login)
	case "direct-tcpip":
		serveLocalForward(ctx, offer, parsePortTarget)
	case "direct-streamlocal@openssh.com":
		serveLocalForward(ctx, offer, parseSocketTarget)
	default:
		_ = offer.Reject(ssh.UnknownChannelType, "respawn does not serve this kind of channel")
	}
}
