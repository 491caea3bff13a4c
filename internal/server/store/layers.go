package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"sync"

	"github.com/respawn/respawn/internal/checkpoint"
)

// counter counts what is written to it.
type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

// SaveLayer stores a layer. If r fails, nothing is stored.
func (b Box) SaveLayer(ctx context.Context, kind Kind, id string, r io.Reader) (checkpoint.Layer, error) {
	sum, size := sha256.New(), counter(0)
	err := b.store.put(ctx, b.key(kind, id), io.TeeReader(r, io.MultiWriter(sum, &size)))
	return checkpoint.Layer{ID: id, Size: int64(size), SHA256: hex.EncodeToString(sum.Sum(nil))}, err
}

// layerReader opens its layer when it is first read, and holds back the last bytes of one that
// fails its checksum, so that no reader takes it for whole.
type layerReader struct {
	open   func() (io.Reader, error)
	key    string
	layer  checkpoint.Layer
	object io.Reader
	sum    hash.Hash
	read   int64
}

func (r *layerReader) Read(p []byte) (n int, err error) {
	if r.read == r.layer.Size {
		return 0, io.EOF
	}
	if r.object == nil {
		if r.object, err = r.open(); err != nil {
			return 0, err
		}
	}
	n, err = r.object.Read(p[:min(int64(len(p)), r.layer.Size-r.read)])
	r.sum.Write(p[:n])
	switch read := r.read + int64(n); {
	case read == r.layer.Size && hex.EncodeToString(r.sum.Sum(nil)) == r.layer.SHA256:
		r.read = read
		return n, nil
	case read == r.layer.Size || errors.Is(err, io.EOF):
		r.layer.SHA256 = "" // it stays failed
		return 0, fmt.Errorf("%s does not match its checksum, so is %w", r.key, ErrDamaged)
	default:
		r.read = read
		return n, err
	}
}

// guarded is an object that may be closed while an HTTP transport still reads it.
type guarded struct {
	mu     sync.Mutex
	object io.ReadCloser
}

func (g *guarded) Read(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.object.Read(p)
}

func (g *guarded) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	_ = g.object.Close() // opened for reading
}

// OpenLayers returns a reader for each layer of a snapshot. Cancelling ctx releases them.
func (b Box) OpenLayers(ctx context.Context, kind Kind, snapshot checkpoint.Snapshot) []io.Reader {
	readers := make([]io.Reader, len(snapshot))
	for i, layer := range snapshot {
		key := b.key(kind, layer.ID)
		readers[i] = &layerReader{key: key, layer: layer, sum: sha256.New(), open: func() (io.Reader, error) {
			object, err := b.store.open(ctx, key)
			if err != nil {
				return nil, err
			}
			shared := &guarded{object: object}
			context.AfterFunc(ctx, shared.close)
			return shared, nil
		}}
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

// Opener reads snapshots of the workspace.
func (b Box) Opener(ctx context.Context) checkpoint.Opener {
	return func(snapshot checkpoint.Snapshot) (*checkpoint.Reader, func(), error) {
		ctx, release := context.WithCancel(ctx)
		reader, err := checkpoint.NewReader(b.OpenLayers(ctx, Workspace, snapshot)...)
		return reader, func() {
			release()
			reader.Close()
		}, err
	}
}
