package checkpoint

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// Reader reads a snapshot as one archive, without unpacking it. The layers are sorted, so it
// merges them as they stream by, and its memory does not grow with the number of files.
type Reader struct {
	layers  []*cursor
	content io.Reader
}

type cursor struct {
	plain   *zstd.Decoder
	archive *tar.Reader
	entry   entry
	offset  int64
	// spent says that entry has been used, and done that there are no more.
	spent, done bool
}

// NewReader reads the given layers, lowest first.
func NewReader(layers ...io.Reader) (*Reader, error) {
	r := &Reader{}
	for _, layer := range layers {
		plain, err := decompress(layer, 1)
		if err != nil {
			return nil, err
		}
		r.layers = append(r.layers, &cursor{plain: plain, archive: tar.NewReader(plain), spent: true})
	}
	return r, nil
}

// Close frees the decoders.
func (r *Reader) Close() {
	for _, c := range r.layers {
		c.plain.Close()
	}
}

// Read reads the content of the entry that Next returned.
func (r *Reader) Read(p []byte) (int, error) { return r.content.Read(p) }

// Next returns the next entry of the snapshot, or [io.EOF].
func (r *Reader) Next() (*tar.Header, error) {
	for {
		versions, err := r.nextPath()
		if err != nil {
			return nil, err
		}
		newest := versions[len(versions)-1].entry
		if newest.Kind == deleted {
			continue
		}
		var pieces []io.Reader
		for _, c := range slices.Backward(versions) {
			if pieces = slices.Insert(pieces, 0, io.Reader(c.archive)); c.offset < 0 {
				r.content = io.MultiReader(pieces...)
				return newest.header(), nil
			}
		}
		return nil, fmt.Errorf("%q has a tail and no start", newest.Path)
	}
}

// nextPath returns the layers that have the least path not yet read, lowest first.
func (r *Reader) nextPath() ([]*cursor, error) {
	var least []*cursor
	for _, c := range r.layers {
		if err := c.advance(); err != nil {
			return nil, err
		}
		switch {
		case c.done:
		case len(least) == 0 || comparePaths(c.entry.Path, least[0].entry.Path) < 0:
			least = append(least[:0], c)
		case c.entry.Path == least[0].entry.Path:
			least = append(least, c)
		}
	}
	if len(least) == 0 {
		return nil, io.EOF
	}
	for _, c := range least {
		c.spent = true
	}
	return least, nil
}

func (c *cursor) advance() error {
	if !c.spent || c.done {
		return nil
	}
	header, err := c.archive.Next()
	if c.done = errors.Is(err, io.EOF); c.done {
		_, err = io.Copy(io.Discard, c.plain) // checksums come last
		return err
	}
	if err != nil {
		return err
	}
	previous := c.entry.Path
	if c.entry, c.offset, err = parseHeader(header); err != nil {
		return err
	}
	if previous != "" && comparePaths(previous, c.entry.Path) >= 0 {
		return fmt.Errorf("%q is out of order in its layer", c.entry.Path)
	}
	c.spent = false
	return nil
}

// Inspect calls visit with each entry of one layer that adds or changes a path, and stops at the
// first error. It reads no more than limit bytes of unpacked data.
func Inspect(layer io.Reader, limit int64, visit func(*tar.Header) error) error {
	plain, err := decompress(layer, 1)
	if err != nil {
		return err
	}
	defer plain.Close()
	for archive := tar.NewReader(io.LimitReader(plain, limit)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			if n, err := plain.Read(make([]byte, 1)); n > 0 || !errors.Is(err, io.EOF) {
				return errors.New("the layer has data after its end")
			}
			return nil
		}
		if err != nil {
			return err
		}
		if header.PAXRecords[paxDelete] != "" && header.Size == 0 {
			continue
		}
		if err := visit(header); err != nil {
			return err
		}
	}
}
