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

// ReadAt reads zeros past the end of the file, so that one which shrinks still gives the bytes that were promised.
func (d *descriptor) ReadAt(p []byte, offset int64) (int, error) {
	for done := 0; done < len(p); {
		n, err := unix.Pread(d.fd(), p[done:], offset+int64(done))
		if err != nil {
			return done, err
		}
		if n == 0 {
			clear(p[done:])
			break
		}
		done += n
	}
	return len(p), nil
}

// section returns a reader of just size bytes, whatever the file has by then.
func (d *descriptor) section(offset, size int64) io.Reader {
	return io.NewSectionReader(d, offset, size)
}

func (d *descriptor) writeAt(p []byte, offset int64) error {
	for len(p) > 0 {
		n, err := unix.Pwrite(d.fd(), p, offset)
		if err != nil {
			return err
		}
		p = p[n:]
		offset += int64(n)
	}
	return nil
}

func (d *descriptor) seek(offset int64, whence int) (int64, error) {
	return unix.Seek(d.fd(), offset, whence)
}

func (d *descriptor) Close() error { return unix.Close(d.fd()) }
