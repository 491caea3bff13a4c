package transcript

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

// scratchMemory is how much a [Scratch] gathers in memory before it writes to its file.
const scratchMemory = 1 << 20

// Scratch holds bytes to be read again: a few in memory, and more in an unlinked temporary file.
// The zero value is empty and ready for use.
type Scratch struct {
	// The first inFile bytes are in file, and the rest in tail.
	file   *os.File
	inFile int64
	tail   []byte
}

// Size returns how many bytes have been written.
func (s *Scratch) Size() int64 { return s.inFile + int64(len(s.tail)) }

func (s *Scratch) Write(p []byte) (int, error) {
	if len(s.tail)+len(p) <= scratchMemory {
		s.tail = append(s.tail, p...)
		return len(p), nil
	}
	if err := s.moveToFile(p); err != nil {
		return 0, fmt.Errorf("a temporary file cannot be written: %w", err)
	}
	return len(p), nil
}

// moveToFile appends the tail, and then more, to the file.
func (s *Scratch) moveToFile(more []byte) error {
	if s.file == nil {
		file, err := os.CreateTemp("", "respawn-")
		if err != nil {
			return err
		}
		s.file = file
		if err := os.Remove(file.Name()); err != nil {
			return err
		}
	}
	for _, part := range [][]byte{s.tail, more} {
		if _, err := s.file.Write(part); err != nil {
			return err
		}
		s.inFile += int64(len(part))
	}
	s.tail = s.tail[:0]
	return nil
}

// ReadAt implements [io.ReaderAt].
func (s *Scratch) ReadAt(p []byte, offset int64) (int, error) {
	leftInFile := max(s.inFile-offset, 0)
	fromFile := int(min(int64(len(p)), leftInFile))
	if fromFile > 0 {
		n, err := s.file.ReadAt(p[:fromFile], offset)
		if err != nil || n == len(p) {
			return n, err
		}
	}
	offsetInTail := max(offset-s.inFile, 0)
	fromTail, err := bytes.NewReader(s.tail).ReadAt(p[fromFile:], offsetInTail)
	return fromFile + fromTail, err
}

// Reader reads all that has been written so far.
func (s *Scratch) Reader() io.Reader { return io.NewSectionReader(s, 0, s.Size()) }

// Close discards the bytes.
func (s *Scratch) Close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}
