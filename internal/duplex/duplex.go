// Package duplex accepts clients' connections, and joins them to servers'. The guest and the gateway share it.
package duplex

import (
	"bufio"
	"errors"
	"io"
	"net"
	"time"
)

// Serve calls serve, in a goroutine, for each connection until the listener is closed.
func Serve(listener net.Listener, serve func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(50 * time.Millisecond) // It has run out of descriptors or memory, which passes.
		default:
			go serve(conn)
		}
	}
}

// linger is how long a client may go on sending once its server has finished. To close a connection that has unread
// data would reset it, and the client could lose the end of its answer.
const linger = 2 * time.Second

// Join copies both ways until the server has finished, and then closes both. It passes on the client's end of file.
// Sent is what the client sends, and may be the connection itself.
func Join(client net.Conn, sent io.Reader, server net.Conn) {
	defer client.Close()
	defer server.Close()
	clientFinished := make(chan struct{})
	go func() {
		defer close(clientFinished)
		// After a failure to write, the server's answer is still to be read, and the client must get to that.
		if _, err := io.Copy(server, sent); err != nil {
			if _, err := io.Copy(io.Discard, sent); err != nil {
				_ = server.Close()
			}
		}
		closeWrite(server)
	}()
	_, _ = io.Copy(client, server) // The client learns of a failure as its connection ends.
	closeWrite(client)
	select {
	case <-clientFinished:
	case <-time.After(linger):
	}
}

// Finish closes a connection to a client that has been sent its last answer.
func Finish(client net.Conn) {
	closeWrite(client)
	_ = client.SetReadDeadline(time.Now().Add(linger))
	_, _ = io.Copy(io.Discard, client)
	_ = client.Close()
}

func closeWrite(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // It fails only if the connection has ended.
	}
}

// Buffered is a connection that is read through a buffer.
type Buffered struct {
	net.Conn
	Reader *bufio.Reader
}

func (b Buffered) Read(p []byte) (int, error) { return b.Reader.Read(p) }

// CloseWrite sends an end of file.
func (b Buffered) CloseWrite() error {
	closeWrite(b.Conn)
	return nil
}
