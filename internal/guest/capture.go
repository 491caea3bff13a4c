package guest

import (
	"io"
	"os"
	"syscall"
	"time"
)

// pipeCapacity is the most that a pipe holds.
const pipeCapacity = 64 << 10

// capture is a pipe that carries a child's output to a destination. Processes that the child leaves
// behind keep the pipe open, so the output ends when the child exits, and not when the pipe closes.
type capture struct {
	reader *os.File
	// writer is the end that the child is given.
	writer      *os.File
	destination io.Writer
	copied      chan struct{}
}

func (s *server) newCapture(destination io.Writer) (*capture, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c := &capture{reader: reader, writer: writer, destination: destination, copied: make(chan struct{})}
	go func() {
		defer close(c.copied)
		_, _ = io.Copy(destination, reader) // it ends at the deadline that finish sets
	}()
	// The child can open /dev/stdout only if its user owns the pipe.
	return c, writer.Chown(s.account.UID, s.account.GID)
}

// finish passes on what is left in the pipe, and drops what is written later. The child must have exited.
func (c *capture) finish() {
	later := c.detach()
	go func() {
		_, _ = io.Copy(io.Discard, later)
		_ = later.Close()
	}()
}

// detach is [capture.finish] for a caller that wants what is written later. The caller must read that to its
// end, or the processes that write it would block.
func (c *capture) detach() io.ReadCloser {
	_ = c.writer.Close()
	c.stopCopying()
	c.passOnRemainder()
	return c.reader
}

func (c *capture) stopCopying() {
	_ = c.reader.SetReadDeadline(time.Now())
	<-c.copied
	_ = c.reader.SetReadDeadline(time.Time{})
}

// passOnRemainder reads the descriptor itself, because os.File's Read would wait on an empty pipe.
func (c *capture) passOnRemainder() {
	raw, err := c.reader.SyscallConn()
	if err != nil {
		return
	}
	remainder := make([]byte, pipeCapacity)
	_ = raw.Read(func(fd uintptr) (done bool) {
		if n, _ := syscall.Read(int(fd), remainder); n > 0 {
			_, _ = c.destination.Write(remainder[:n])
		}
		return true
	})
}
