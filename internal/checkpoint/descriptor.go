package checkpoint

import (
	"io"

	"golang.org/x/sys/unix"
)

// descriptor is an open regular file. An [os.File] would take as many system calls to set up as a
// small file takes to read.
type descriptor int

func (d *descriptor) Read(p []byte) (int, error) {
	n, err := unix.Read(int(*d), p)
	if n == 0 && len(p) > 0 {
		return 0, io.EOF
	}
	return max(n, 0), err
}

func (d *descriptor) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		n, err = unix.Write(int(*d), p[written:])
		written += max(n, 0)
	}
	return written, err
}

func (d *descriptor) rewind() error {
	_, err := unix.Seek(int(*d), 0, io.SeekStart)
	return err
}

func (d *descriptor) Close() error { return unix.Close(int(*d)) }
