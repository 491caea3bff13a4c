package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"
	"sync"

	"github.com/respawn/respawn/internal/checkpoint"
)

// byteCounter counts what is written to it.
type byteCounter int64

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

// SaveLayer stores a layer. If r fails, nothing is stored.
func (b Box) SaveLayer(ctx context.Context, kind Kind, id string, r io.Reader) (checkpoint.Layer, error) {
	layer, err := b.store.saveLayer(ctx, b.key(kind, id), r)
	layer.ID = id
	return layer, err
}

// saveLayer returns a layer with only its size and its checksum.
func (s *Store) saveLayer(ctx context.Context, key string, r io.Reader) (checkpoint.Layer, error) {
	sum := sha256.New()
	var size byteCounter
	measured := io.TeeReader(r, io.MultiWriter(sum, &size))
	err := s.put(ctx, key, measured)
	return checkpoint.Layer{Size: int64(size), SHA256: hex.EncodeToString(sum.Sum(nil))}, err
}

// layerReader opens its layer when it is first read, and holds back the last bytes of one that
// fails its checksum, so that no reader takes it for whole.
type layerReader struct {
	key   string
	layer checkpoint.Layer
	open  func() (io.Reader, error)

	// object is nil until the first read.
	object io.Reader
	sum    hash.Hash
	// offset is how many bytes the caller has been given.
	offset int64
}

func (r *layerReader) Read(p []byte) (int, error) {
	remaining := r.layer.Size - r.offset
	if remaining == 0 {
		return 0, io.EOF
	}
	if r.object == nil {
		object, err := r.open()
		if err != nil {
			return 0, err
		}
		r.object = object
	}
	n, err := r.object.Read(p[:min(int64(len(p)), remaining)])
	r.sum.Write(p[:n])

	atEnd := int64(n) == remaining
	if atEnd && hex.EncodeToString(r.sum.Sum(nil)) == r.layer.SHA256 {
		r.offset += int64(n)
		return n, nil
	}
	if atEnd || errors.Is(err, io.EOF) {
		r.layer.SHA256 = "" // Nothing matches this, so no later read can reach the end either.
		return 0, fmt.Errorf("%s does not match its checksum, so is %w", r.key, ErrDamaged)
	}
	r.offset += int64(n)
	return n, err
}

// lockedReader is an object that may be closed while an HTTP transport still reads it.
type lockedReader struct {
	mu     sync.Mutex
	object io.ReadCloser
}

func (r *lockedReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.object.Read(p)
}

func (r *lockedReader) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.object.Close() // It was only read, so nothing can be lost.
}

// openUntilDone opens an object, and closes it when ctx ends.
func (s *Store) openUntilDone(ctx context.Context, key string) (io.Reader, error) {
	object, err := s.open(ctx, key)
	if err != nil {
		return nil, err
	}
	reader := &lockedReader{object: object}
	context.AfterFunc(ctx, reader.close)
	return reader, nil
}

// OpenLayers returns a reader for each layer of a snapshot. Cancelling ctx releases them.
func (b Box) OpenLayers(ctx context.Context, kind Kind, snapshot checkpoint.Snapshot) []io.Reader {
	readers := make([]io.Reader, len(snapshot))
	for i, layer := range snapshot {
		key := b.layerKey(kind, layer)
		readers[i] = &layerReader{
			key:   key,
			layer: layer,
			open:  func() (io.Reader, error) { return b.store.openUntilDone(ctx, key) },
			sum:   sha256.New(),
		}
	}
	return readers
}

// Verify reads a snapshot and returns how many of its lowest layers are whole, and why the next is not.
func (b Box) Verify(ctx context.Context, kind Kind, snapshot checkpoint.Snapshot) (int, error) {
	ctx, release := context.WithCancel(ctx)
	defer release()
	for i, layer := range b.OpenLayers(ctx, kind, snapshot) {
		if _, err := io.Copy(io.Discard, layer); err != nil {
			return i, err
		}
	}
	return len(snapshot), nil
}

// Opener returns a function that reads snapshots of the workspace.
func (b Box) Opener(ctx context.Context) checkpoint.Opener {
	return func(snapshot checkpoint.Snapshot) (*checkpoint.Reader, func(), error) {
		ctx, release := context.WithCancel(ctx)
		return b.newReader(ctx, release, snapshot, b.OpenLayers(ctx, Workspace, snapshot))
	}
}

// ProjectOpener is [Box.Opener] for comparing projects. Of an install's files it shows only those of its outline, and
// it reads the install itself only for content that was moved out of it.
func (b Box) ProjectOpener(ctx context.Context) checkpoint.Opener {
	return func(snapshot checkpoint.Snapshot) (*checkpoint.Reader, func(), error) {
		ctx, release := context.WithCancel(ctx)
		layers := b.OpenLayers(ctx, Workspace, snapshot)
		if len(snapshot) > 0 && snapshot[0].Install != "" {
			outline, err := b.store.openOutline(ctx, snapshot[0].Install)
			if err != nil {
				release()
				return nil, nil, err
			}
			layers[0] = outline
		}
		return b.newReader(ctx, release, snapshot, layers)
	}
}

// openOutline returns an empty layer for an install that has no outline.
func (s *Store) openOutline(ctx context.Context, install string) (io.Reader, error) {
	outline, err := s.openUntilDone(ctx, installPrefix(install)+installOutlineName)
	if errors.Is(err, errMissing) {
		return strings.NewReader(""), nil
	}
	return outline, err
}

// newReader merges layers, and takes their sources from the snapshot. release must end ctx.
func (b Box) newReader(
	ctx context.Context, release func(), snapshot checkpoint.Snapshot, layers []io.Reader,
) (*checkpoint.Reader, func(), error) {
	reader, err := checkpoint.NewReader(layers...)
	if err != nil {
		release()
		return nil, nil, err
	}
	reader.Reopen = func(layer int) (io.Reader, error) { return b.OpenLayers(ctx, Workspace, snapshot)[layer], nil }
	closeAll := func() {
		release()
		reader.Close()
	}
	return reader, closeAll, nil
}
