package checkpoint

import (
	"io"

	"golang.org/x/sys/unix"
)

// descriptor is an open regular file. An [os.File] would take as many system calls to set up as a
// small file takes to read.
type descriptor int

func (d *descriptor) fd() int { return int(*d) }

func (d *descriptor) Read(p []byte) (int, error) {
	n, err := unix.Read(d.fd(), p)
	if n == 0 && len(p) > 0 {
		return 0, io.EOF
	}
	return max(n, 0), err // A system call that fails returns -1.
}

func (d *descriptor) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) {
		n, err := unix.Write(d.fd(), p[written:])
		written += max(n, 0)
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (d *descriptor) rewind() error {
	_, err := unix.Seek(d.fd(), 0, io.SeekStart)
	return err
}

func (d *descriptor) Close() error { return unix.Close(d.fd()) }
