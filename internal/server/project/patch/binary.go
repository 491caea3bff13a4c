package patch

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/zlib"

	"github.com/respawn/respawn/internal/git"
)

// writeBinary writes the whole of the new content, and then of the old, which git apply --reverse needs.
func (d *Diff) writeBinary(out *bufio.Writer, before, after content, unchangedMode git.Mode) error {
	oldID, err := d.blobID(before)
	if err != nil {
		return err
	}
	newID, err := d.blobID(after)
	if err != nil {
		return err
	}
	index := strings.TrimSpace(fmt.Sprintf("index %s..%s %s", oldID, newID, unchangedMode))
	fmt.Fprintf(out, "%s\nGIT binary patch\n", index)
	if err := writeLiteral(out, after); err != nil {
		return err
	}
	return writeLiteral(out, before)
}

// blobID returns the id that git gives a content, or zeros for none.
func (d *Diff) blobID(c content) (git.ID, error) {
	hasher := git.NewBlobHash(c.size, d.usesSHA256)
	if !c.exists() {
		return git.ID(strings.Repeat("00", hasher.Size())), nil
	}
	err := c.copyTo(hasher)
	return git.ID(hex.EncodeToString(hasher.Sum(nil))), err
}

func writeLiteral(out *bufio.Writer, c content) error {
	fmt.Fprintf(out, "literal %d\n", c.size)
	lines := &base85Writer{out: out}
	compressor := zlib.NewWriter(lines)
	if err := c.copyTo(compressor); err != nil {
		return err
	}
	if err := compressor.Close(); err != nil {
		return err
	}
	if err := lines.endLine(); err != nil {
		return err
	}
	return out.WriteByte('\n')
}

const (
	base85Digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	// lengthLetters has the letter that starts a line of 1 byte, of 2 bytes, and so on.
	lengthLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	bytesPerLine  = len(lengthLetters)
)

// base85Writer writes bytes as the lines of a binary patch.
type base85Writer struct {
	out     io.Writer
	pending [bytesPerLine]byte
	count   int
	line    []byte // kept only so that its memory is used again
}

func (w *base85Writer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		copied := copy(w.pending[w.count:], rest)
		w.count += copied
		rest = rest[copied:]
		if w.count < bytesPerLine {
			break
		}
		if err := w.endLine(); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// endLine writes the pending bytes, if any. Each four, padded with zeros, make five digits.
func (w *base85Writer) endLine() error {
	if w.count == 0 {
		return nil
	}
	clear(w.pending[w.count:])
	w.line = append(w.line[:0], lengthLetters[w.count-1])
	for start := 0; start < w.count; start += 4 {
		value := binary.BigEndian.Uint32(w.pending[start:])
		var digits [5]byte
		for i := len(digits) - 1; i >= 0; i-- {
			digits[i] = base85Digits[value%85]
			value /= 85
		}
		w.line = append(w.line, digits[:]...)
	}
	w.line = append(w.line, '\n')
	w.count = 0
	_, err := w.out.Write(w.line)
	return err
}
