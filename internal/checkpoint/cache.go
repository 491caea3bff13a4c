package checkpoint

import (
	"encoding/gob"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/zeebo/xxh3"
)

// The cache has an index for each layer, which lists the layer's entries with the hashes of their
// content, and one file of sightings, which spares files that did not change from being read.
const (
	indexSuffix   = ".index"
	sightingsFile = "sightings"
)

// frame is small since a reader allocates one, and every checkpoint reads an index for each layer.
const frame = 16 << 10

// sighting is the hash that a file had at one ctime.
type sighting struct {
	Inode   uint64
	Changed int64
	Hash    xxh3.Uint128
}

// known returns the indexes of the lowest layers of base, as far up as the cache has them.
func (t Tree) known(base Snapshot) (indexes [][]entry) {
	for _, layer := range base {
		index, ok := readCache[entry](t, layer.ID+indexSuffix)
		if !ok {
			break
		}
		indexes = append(indexes, index)
	}
	return indexes
}

// flatten returns the entries that a stack of layers leaves.
func flatten(indexes [][]entry) map[string]*entry {
	size := 0
	if len(indexes) > 0 {
		size = len(indexes[0])
	}
	state := make(map[string]*entry, size)
	for _, index := range indexes {
		for i, e := range index {
			if e.Kind == deleted {
				delete(state, e.Path)
			} else {
				state[e.Path] = &index[i]
			}
		}
	}
	return state
}

// prune removes the indexes of all layers but these.
func (t Tree) prune(keep Snapshot) {
	if t.Cache == "" {
		return
	}
	names, _ := filepath.Glob(filepath.Join(t.Cache, "*"+indexSuffix))
	for _, name := range names {
		if !slices.ContainsFunc(keep, func(l Layer) bool { return l.ID+indexSuffix == filepath.Base(name) }) {
			_ = os.Remove(name) // a stale index only takes room
		}
	}
}

// readCache reports false for a file that is missing or, since nothing here is synced, torn.
func readCache[T entry | sighting](t Tree, name string) (items []T, ok bool) {
	if t.Cache == "" {
		return nil, false
	}
	file, err := os.Open(filepath.Join(t.Cache, name))
	if err != nil {
		return nil, false
	}
	defer file.Close()
	err = gob.NewDecoder(s2.NewReader(file, s2.ReaderMaxBlockSize(frame))).Decode(&items) // s2 frames have checksums
	return items, err == nil
}

func writeCache[T entry | sighting](t Tree, name string, items []T) error {
	if t.Cache == "" {
		return nil
	}
	if err := os.MkdirAll(t.Cache, 0o700); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(t.Cache, name))
	if err != nil {
		return err
	}
	frames := s2.NewWriter(file, s2.WriterUncompressed(), s2.WriterBlockSize(frame), s2.WriterConcurrency(1))
	return errors.Join(gob.NewEncoder(frames).Encode(items), frames.Close(), file.Close())
}
