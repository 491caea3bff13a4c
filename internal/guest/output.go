package guest

import (
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"
)

// capture is a pipe from a child. Processes that the child leaves behind keep the pipe, so the end
// of its output is the child's exit, and what they write later is read and dropped.
type capture struct {
	reader, writer *os.File
	to             io.Writer
	copied         chan struct{}
}

func (s *server) newCapture(to io.Writer) (*capture, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c := &capture{reader: reader, writer: writer, to: to, copied: make(chan struct{})}
	go func() {
		defer close(c.copied)
		_, _ = io.Copy(to, reader) // it ends at the deadline that finish sets
	}()
	return c, writer.Chown(s.account.UID, s.account.GID) // so that the child can open /dev/stdout
}

// finish passes on what is left in the pipe. The child must have exited.
func (c *capture) finish() {
	_ = c.writer.Close()
	_ = c.reader.SetReadDeadline(time.Now())
	<-c.copied
	_ = c.reader.SetReadDeadline(time.Time{})
	if raw, err := c.reader.SyscallConn(); err == nil {
		rest := make([]byte, 64<<10) // all that a pipe holds
		_ = raw.Read(func(fd uintptr) bool {
			if n, _ := syscall.Read(int(fd), rest); n > 0 {
				_, _ = c.to.Write(rest[:n])
			}
			return true
		})
	}
	go func() {
		_, _ = io.Copy(io.Discard, c.reader)
		_ = c.reader.Close()
	}()
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

const (
	tailKept  = 32 << 10 // more than is shown, so that a secret is whole when it is masked
	tailShown = 1200
	tailLines = 12
)

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	t.data = t.data[max(0, len(t.data)-tailKept):]
	return len(p), nil
}

// text returns the last lines, masked.
func (t *tail) text(secrets *secrets) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := strings.TrimSpace(secrets.masks().String(string(t.data)))
	lines := strings.Split(text[max(0, len(text)-tailShown):], "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}
