package checkpoint

import (
	"bytes"
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// holeWriter is a writer that can take a run of zeros by its length.
type holeWriter interface {
	io.Writer
	writeZeros(count int64) error
}

func fillWithZeros(w io.Writer, count int64) error {
	for count > 0 {
		n, err := w.Write(zeros[:min(count, int64(len(zeros)))])
		if err != nil {
			return err
		}
		count -= int64(n)
	}
	return nil
}

// memoryWriter is a [holeWriter] for a small file.
type memoryWriter struct{ bytes.Buffer }

func (w *memoryWriter) writeZeros(count int64) error { return fillWithZeros(w, count) }

// diskBlockSize is the unit in which file systems commonly make holes.
const diskBlockSize = 4 << 10

// sparseWriter writes at the end of a file, and leaves a hole for each block of zeros.
type sparseWriter struct {
	file   *descriptor
	offset int64
}

func (w *sparseWriter) Write(p []byte) (int, error) {
	// Blocks of data are gathered from dataStart on, so that they take one system call.
	dataStart := 0
	for at := 0; at < len(p); {
		toBoundary := diskBlockSize - int((w.offset+int64(at))%diskBlockSize)
		end := min(at+toBoundary, len(p))
		if isZero(p[at:end]) {
			if err := w.file.writeAt(p[dataStart:at], w.offset+int64(dataStart)); err != nil {
				return 0, err
			}
			dataStart = end
		}
		at = end
	}
	if err := w.file.writeAt(p[dataStart:], w.offset+int64(dataStart)); err != nil {
		return 0, err
	}
	w.offset += int64(len(p))
	return len(p), nil
}

func (w *sparseWriter) writeZeros(count int64) error {
	w.offset += count
	return nil
}

// finish gives the file its size, which a hole at its end has not done.
func (w *sparseWriter) finish() error { return unix.Ftruncate(w.file.fd(), w.offset) }

// nextData returns the first range before end, and at or after offset, that is no hole. The range is empty and at end
// if there is none. Where the file system cannot tell, everything is data. It moves the file's position.
func (d *descriptor) nextData(offset, end int64) (dataStart, dataEnd int64) {
	dataStart, err := unix.Seek(d.fd(), offset, unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) || (err == nil && dataStart >= end) {
		return end, end
	}
	if err != nil {
		return offset, end
	}
	dataEnd, err = unix.Seek(d.fd(), dataStart, unix.SEEK_HOLE)
	if err != nil || dataEnd <= dataStart {
		return dataStart, end
	}
	return dataStart, min(dataEnd, end)
}

// hasHole reports whether a range of the file has a hole. It moves the file's position.
func (d *descriptor) hasHole(offset, end int64) bool {
	dataStart, dataEnd := d.nextData(offset, end)
	return dataStart > offset || dataEnd < end
}

// copyRange copies size bytes of a file from offset on, and does not read its holes. If the file has shrunk, zeros
// stand for what is missing.
func (f *folder) copyRange(w holeWriter, file *descriptor, offset, size int64, progress func() error) error {
	for end := offset + size; offset < end; {
		dataStart, dataEnd := offset, end
		if isLarge(size) {
			dataStart, dataEnd = file.nextData(offset, end)
		}
		if err := w.writeZeros(dataStart - offset); err != nil {
			return err
		}
		data := file.section(dataStart, dataEnd-dataStart)
		if err := f.copy(w, progressReader{report: progress, source: data}); err != nil {
			return err
		}
		offset = dataEnd
	}
	return nil
}
