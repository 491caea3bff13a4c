package guest

import (
	"context"
	"fmt"
	"io"
	"net"

	"github.com/respawn/respawn/sandbox"
)

func (s *server) connect(ctx context.Context, port uint16, input io.Reader, output io.Writer) error {
	leave, err := s.gate.enter()
	if err != nil {
		return err
	}
	defer leave()
	conn, err := dialLoopback(port)
	if err != nil {
		return sandbox.CodeFailed.Errorf("nothing listens on port %d in the sandbox", port)
	}
	defer conn.Close()
	stopWatching := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stopWatching()
	if err := startResponse(output); err != nil {
		return err
	}
	go func() {
		if _, err := io.Copy(conn, input); err != nil {
			_ = conn.Close()
		}
		_ = conn.CloseWrite()
	}()
	if _, err := io.Copy(output, conn); err != nil {
		return fmt.Errorf("port %d: %w", port, err)
	}
	return nil
}

// dialLoopback tries IPv6 after IPv4, because Node binds "localhost" to IPv6 alone.
func dialLoopback(port uint16) (*net.TCPConn, error) {
	conn, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port)})
	if err == nil {
		return conn, nil
	}
	return net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv6loopback, Port: int(port)})
}
