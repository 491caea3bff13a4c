package guest

import (
	"io"
	"net"
	"os"
	"time"
)

// streamBufferSize is the size of the buffers for bulk data on its way to or from a worker.
const streamBufferSize = 256 << 10

// dial joins standard input and output to the guest's socket, until either direction ends.
func dial(socket string) error {
	conn, err := awaitSocket(socket)
	if err != nil {
		return err
	}
	done := make(chan error)
	go func() { done <- copyBuffered(conn, os.Stdin) }()
	go func() { done <- copyBuffered(os.Stdout, conn) }()
	return <-done
}

// awaitSocket connects to a socket that a guest which has just started may not have made yet.
func awaitSocket(socket string) (*net.UnixConn, error) {
	deadline := time.Now().Add(10 * time.Second)
	for {
		conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
		if err == nil || time.Now().After(deadline) {
			return conn, err
		}
		time.Sleep(2 * time.Millisecond)
	}
}

// copyBuffered hides ReadFrom and WriteTo from io.CopyBuffer, which would otherwise ignore the buffer.
func copyBuffered(w io.Writer, r io.Reader) error {
	_, err := io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{r}, make([]byte, streamBufferSize))
	return err
}
