package checkpoint

import (
	"archive/tar"
	"fmt"
	"io"
	"slices"
)

// Reader reads a snapshot as one archive, without unpacking it. The layers are sorted, so it merges them as they
// stream by, and its memory grows only with the number of pieces that they have.
type Reader struct {
	// Reopen returns a layer from its start, by its number from the lowest. It is called at most once for each, and
	// only once content is read that has a source. Without it, reading such content fails.
	Reopen func(layer int) (io.Reader, error)

	layers  []*layerCursor
	content io.Reader
	limits  *readLimits
	// spool is nil until a source is read.
	spool *spool
}

// Opener opens a snapshot for one pass over it.
type Opener func(Snapshot) (reader *Reader, release func(), err error)

// NewReader reads the given layers, lowest first.
func NewReader(layers ...io.Reader) (*Reader, error) {
	r := &Reader{limits: newReadLimits()}
	lists := newListLimits()
	for _, layer := range layers {
		cursor, err := openLayer(layer, lists)
		if err != nil {
			return nil, err
		}
		r.layers = append(r.layers, cursor)
	}
	return r, nil
}

// Close frees the decoders and the temporary file.
func (r *Reader) Close() {
	for _, layer := range r.layers {
		layer.close()
	}
	if r.spool != nil {
		r.spool.close()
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
		var parts []io.Reader
		for _, layer := range slices.Backward(layers) {
			part, err := r.contentOf(layer)
			if err != nil {
				return nil, err
			}
			parts = slices.Insert(parts, 0, part)
			if layer.entry.offset == notAppended {
				r.content = io.MultiReader(parts...)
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

// contentOf returns what one layer gives of the file that its cursor is at.
func (r *Reader) contentOf(layer *layerCursor) (io.Reader, error) {
	if layer.entry.pieces == nil {
		return layer.archive, nil
	}
	size, literal := measurePieces(layer.entry.pieces)
	if err := r.limits.borrowedBytes.spend(size - literal); err != nil {
		return nil, err
	}
	number := slices.Index(r.layers, layer)
	return &piecesReader{snapshot: r, layer: number, pieces: layer.entry.pieces}, nil
}

// readSource fills the start of p from a source of a layer.
func (r *Reader) readSource(p []byte, layer int, source origin, offset int64) (n int, err error) {
	if r.Reopen == nil {
		return 0, errMissingSource
	}
	if r.spool == nil {
		if r.spool, err = newSpool(r.layers, r.Reopen, r.limits); err != nil {
			return 0, err
		}
	}
	n, err = r.spool.read(p, layer, source, offset)
	if err == nil && n < len(p) {
		err = r.limits.shortReads.spend(1)
	}
	return n, err
}

// piecesReader reads a file that is stored in pieces.
type piecesReader struct {
	snapshot *Reader
	layer    int
	// pieces has those that are left, and done is how much of the first has been read.
	pieces []piece
	done   int64
	err    error
}

func (r *piecesReader) Read(p []byte) (n int, err error) {
	if r.err != nil {
		return 0, r.err
	}
	if len(r.pieces) == 0 {
		return 0, io.EOF
	}
	current := r.pieces[0]
	p = p[:min(int64(len(p)), current.size-r.done)]
	switch current.origin {
	case fromHole:
		n, r.err = zeroReader{}.Read(p)
	case fromLayer:
		n, r.err = io.ReadFull(r.snapshot.layers[r.layer].archive, p)
	default:
		n, r.err = r.snapshot.readSource(p, r.layer, current.origin, current.offset+r.done)
	}
	r.done += int64(n)
	if r.done == current.size {
		r.pieces = r.pieces[1:]
		r.done = 0
	}
	return n, r.err
}
