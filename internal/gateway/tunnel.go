package gateway

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"

	"github.com/respawn/respawn/internal/duplex"
)

// tunnel carries bytes both ways, untouched.
func (c *client) tunnel(ctx context.Context, conn duplex.Buffered, server net.Conn, to destination) {
	defer closeWith(ctx, server)()
	sent := &checkedStart{check: func() (io.Reader, error) {
		sent, err := c.checkServerName(conn, to)
		if err != nil {
			c.disconnect()
		}
		return sent, err
	}}
	// With the bare connection, the kernel copies a download.
	duplex.Join(conn.Conn, sent, server)
}

// checkedStart puts a check off until the first read, so that a server that speaks first is heard meanwhile.
type checkedStart struct {
	check func() (io.Reader, error)
	rest  io.Reader
	err   error
}

func (s *checkedStart) Read(p []byte) (int, error) {
	if s.rest == nil && s.err == nil {
		s.rest, s.err = s.check()
	}
	if s.err != nil {
		return 0, s.err
	}
	return s.rest.Read(p)
}

// checkServerName refuses a TLS handshake for a host that is not allowed. Many hosts share an address, and its server
// picks among them by that name. It returns all that the client sends.
func (c *client) checkServerName(conn duplex.Buffered, to destination) (io.Reader, error) {
	if !startsWithTLS(conn) {
		return conn, nil
	}
	var hello bytes.Buffer
	name, err := readServerName(conn, &hello)
	if err != nil {
		return nil, err
	}
	if name != "" {
		asked, valid := parseDestination(name, to.port)
		if !valid {
			return nil, c.recordRefusal(refuseOtherHost(to, to))
		}
		asked.port = to.port
		// A client that connects to an address may name whichever host is there.
		if net.ParseIP(to.host) == nil && c.policy().ruleFor(asked) == "" {
			return nil, c.recordRefusal(refuseOtherHost(asked, to))
		}
	}
	return io.MultiReader(&hello, conn), nil
}

// A TLS record starts with its type. A client should begin with a handshake, but servers pass over an alert before it.
const (
	firstTLSRecordType = 20
	lastTLSRecordType  = 23
)

func startsWithTLS(conn duplex.Buffered) bool {
	first, err := conn.Reader.Peek(1)
	return err == nil && first[0] >= firstTLSRecordType && first[0] <= lastTLSRecordType
}

// maxHelloBytes bounds the copy of a hello, which could be spread over any number of records.
const maxHelloBytes = 32 << 10

var errHelloRead = errors.New("the client's hello has been read")

// readServerName has crypto/tls read a client's hello, of which it keeps a copy, and answers nothing.
func readServerName(conn net.Conn, hello io.Writer) (name string, err error) {
	config := &tls.Config{GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
		name = info.ServerName
		return nil, errHelloRead
	}}
	listening := readOnly{Conn: conn, reader: io.TeeReader(io.LimitReader(conn, maxHelloBytes), hello)}
	err = tls.Server(listening, config).HandshakeContext(context.Background())
	if errors.Is(err, errHelloRead) {
		return name, nil
	}
	return "", err
}

type readOnly struct {
	net.Conn
	reader io.Reader
}

func (r readOnly) Read(p []byte) (int, error) { return r.reader.Read(p) }

func (readOnly) Write(p []byte) (int, error) { return len(p), nil }
