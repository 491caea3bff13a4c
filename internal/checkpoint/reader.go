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
	layers  []*layerCursor
	content io.Reader
}

// Opener opens a snapshot for one pass over it.
type Opener func(Snapshot) (reader *Reader, release func(), err error)

// NewReader reads the given layers, lowest first.
func NewReader(layers ...io.Reader) (*Reader, error) {
	r := &Reader{}
	for _, layer := range layers {
		cursor, err := openLayer(layer)
		if err != nil {
			return nil, err
		}
		r.layers = append(r.layers, cursor)
	}
	return r, nil
}

// Close frees the decoders.
func (r *Reader) Close() {
	for _, layer := range r.layers {
		layer.decoder.Close()
	}
}

// Read reads the content of the entry that Next returned.
func (r *Reader) Read(p []byte) (int, error) { return r.content.Read(p) }

// Next returns the next entry of the snapshot, or [io.EOF].
func (r *Reader) Next() (*tar.Header, error) {
	for {
		layers, err := r.layersAtNextPath()
		if err != nil {
			return nil, err
		}
		newest := layers[len(layers)-1].entry
		if newest.Kind == kindDeleted {
			continue
		}
		// The content is the newest whole version, followed by the tails in the layers above that.
		var pieces []io.Reader
		for _, layer := range slices.Backward(layers) {
			pieces = slices.Insert(pieces, 0, io.Reader(layer.archive))
			if layer.offset == notAppended {
				r.content = io.MultiReader(pieces...)
				return newest.header(), nil
			}
		}
		return nil, fmt.Errorf("%q has a tail and no start", newest.Path)
	}
}

// layersAtNextPath finds the first path that is not yet read, and returns the layers that have it, lowest first.
func (r *Reader) layersAtNextPath() ([]*layerCursor, error) {
	var matches []*layerCursor
	for _, layer := range r.layers {
		if err := layer.advanceIfConsumed(); err != nil {
			return nil, err
		}
		if layer.atEnd {
			continue
		}
		switch {
		case len(matches) == 0 || comparePaths(layer.entry.Path, matches[0].entry.Path) < 0:
			matches = append(matches[:0], layer)
		case layer.entry.Path == matches[0].entry.Path:
			matches = append(matches, layer)
		}
	}
	if len(matches) == 0 {
		return nil, io.EOF
	}
	for _, layer := range matches {
		layer.consumed = true
	}
	return matches, nil
}

// layerCursor is how far a [Reader] has come in one layer.
type layerCursor struct {
	decoder *zstd.Decoder
	archive *tar.Reader
	// entry and offset are what [parseHeader] made of the last header that was read.
	entry  entry
	offset int64
	// consumed says that the Reader has dealt with entry, and atEnd that the layer has no more.
	consumed, atEnd bool
}

func openLayer(layer io.Reader) (*layerCursor, error) {
	decoder, err := decompress(layer, 1)
	if err != nil {
		return nil, err
	}
	return &layerCursor{decoder: decoder, archive: tar.NewReader(decoder), consumed: true}, nil
}

func (c *layerCursor) advanceIfConsumed() error {
	if !c.consumed || c.atEnd {
		return nil
	}
	header, err := c.archive.Next()
	if errors.Is(err, io.EOF) {
		c.atEnd = true
		return verifyChecksum(c.decoder)
	}
	if err != nil {
		return err
	}
	previousPath := c.entry.Path
	c.entry, c.offset, err = parseHeader(header)
	if err != nil {
		return err
	}
	if previousPath != "" && comparePaths(previousPath, c.entry.Path) >= 0 {
		return fmt.Errorf("%q is out of order in its layer", c.entry.Path)
	}
	c.consumed = false
	return nil
}
