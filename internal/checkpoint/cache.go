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

// The cache has an index for each layer, which lists the layer's entries with the hashes of their content.
// It also has one file of hashes by inode, which spares files that did not change from being read.
const (
	indexSuffix = ".index"
	hashesFile  = "sightings"
)

// cacheBlockSize is small, since a reader allocates a block and every checkpoint reads an index for each layer.
const cacheBlockSize = 16 << 10

// fileHash is the hash that a file had at one ctime. The cache stores it with encoding/gob, which goes by the names
// of its fields.
type fileHash struct {
	Inode   uint64
	Changed int64 // the ctime
	Hash    xxh3.Uint128
}

// cachedIndexes returns the indexes of the lowest layers of base, as far up as the cache has them.
func (t Tree) cachedIndexes(base Snapshot) (indexes [][]entry) {
	for _, layer := range base {
		index, ok := readCache[entry](t, layer.ID+indexSuffix)
		if !ok {
			break
		}
		indexes = append(indexes, index)
	}
	return indexes
}

func (t Tree) saveIndex(layerID string, index []entry) error {
	return writeCache(t, layerID+indexSuffix, index)
}

// pruneIndexes removes the indexes of all layers but those of keep.
func (t Tree) pruneIndexes(keep Snapshot) {
	if t.Cache == "" {
		return
	}
	indexPaths, _ := filepath.Glob(filepath.Join(t.Cache, "*"+indexSuffix))
	for _, indexPath := range indexPaths {
		name := filepath.Base(indexPath)
		needed := slices.ContainsFunc(keep, func(layer Layer) bool { return layer.ID+indexSuffix == name })
		if !needed {
			_ = os.Remove(indexPath) // A stale index only takes room.
		}
	}
}

// cachedHashes returns the hashes that the cache has.
func (t Tree) cachedHashes() map[fileVersion]xxh3.Uint128 {
	hashes, _ := readCache[fileHash](t, hashesFile) // Without them, every file is read.
	byVersion := make(map[fileVersion]xxh3.Uint128, len(hashes))
	for _, hash := range hashes {
		byVersion[fileVersion{inode: hash.Inode, ctime: hash.Changed}] = hash.Hash
	}
	return byVersion
}

func (t Tree) saveHashes(byVersion map[fileVersion]xxh3.Uint128) error {
	hashes := make([]fileHash, 0, len(byVersion))
	for version, hash := range byVersion {
		hashes = append(hashes, fileHash{Inode: version.inode, Changed: version.ctime, Hash: hash})
	}
	return writeCache(t, hashesFile, hashes)
}

// readCache reports false for a file that is missing or damaged. The cache is never synced, so a crash can leave a
// file half written; s2 is there for its checksums, which show that.
func readCache[T entry | fileHash | delta](t Tree, name string) (items []T, ok bool) {
	if t.Cache == "" {
		return nil, false
	}
	file, err := os.Open(filepath.Join(t.Cache, name))
	if err != nil {
		return nil, false
	}
	defer file.Close()
	blocks := s2.NewReader(file, s2.ReaderMaxBlockSize(cacheBlockSize))
	err = gob.NewDecoder(blocks).Decode(&items)
	return items, err == nil
}

func writeCache[T entry | fileHash | delta](t Tree, name string, items []T) error {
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
	blocks := s2.NewWriter(file, s2.WriterUncompressed(), s2.WriterBlockSize(cacheBlockSize), s2.WriterConcurrency(1))
	encodeErr := gob.NewEncoder(blocks).Encode(items)
	flushErr := blocks.Close()
	return errors.Join(encodeErr, flushErr, file.Close())
}
