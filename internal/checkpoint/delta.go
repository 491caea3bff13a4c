package checkpoint

import (
	"archive/tar"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
)

// For each layer that it writes, the cache keeps a delta: the files whose content differs from the snapshot before. The
// layer itself does not say that, since it also has what was only touched, and what it took over from layers that it
// replaced.
const (
	deltaSuffix = ".delta"
	// deltaLifetime is longer than a turn.
	deltaLifetime = 24 * time.Hour
)

// delta is what changed from one snapshot to the next. The cache stores it with encoding/gob.
type delta struct {
	// Base is the id of the top layer of the earlier snapshot.
	Base  string
	Files []Difference
}

// Difference is a path whose content differs between two snapshots.
type Difference struct {
	Path     string
	From, To Content
}

// Content is a file or a symbolic link, without its owner and its time. The zero value is a path with neither.
type Content struct {
	Kind       kind
	Executable bool
	Hash       xxh3.Uint128
	Link       string
}

// Exists reports whether there is a file or a link.
func (c Content) Exists() bool { return c != Content{} }

// contentAt returns what a stack of layers has at a path. An install's files are no part of a sandbox's own work, and
// count as absent.
func contentAt(indexes [][]entry, path string) Content {
	e := entryAt(indexes, path)
	if e.Kind == tar.TypeLink {
		e = entryAt(indexes, e.Link)
	}
	switch {
	case e.installed:
		return Content{}
	case e.Kind == tar.TypeReg:
		return Content{Kind: e.Kind, Executable: e.Mode&0o100 != 0, Hash: e.Hash}
	case e.Kind == tar.TypeSymlink:
		return Content{Kind: e.Kind, Link: e.Link}
	default:
		return Content{}
	}
}

func entryAt(indexes [][]entry, path string) entry {
	for _, index := range slices.Backward(indexes) {
		at, found := slices.BinarySearchFunc(index, path, func(e entry, path string) int {
			return comparePaths(e.Path, path)
		})
		if found {
			return index[at]
		}
	}
	return deletionOf(path)
}

// saveDelta stores the delta of a layer that was written with this index. It needs all of the base to be known.
func (p *Plan) saveDelta(layerID string, index []entry) error {
	if len(p.base) == 0 || len(p.baseIndexes) < len(p.base) {
		return nil
	}
	p.tree.pruneDeltas()
	newIndexes := append(slices.Clone(p.baseIndexes[:p.Keep]), index)
	d := delta{Base: p.base.topID()}
	for _, c := range p.touched {
		difference := Difference{Path: c.Path, From: contentAt(p.baseIndexes, c.Path), To: contentAt(newIndexes, c.Path)}
		if difference.From != difference.To {
			d.Files = append(d.Files, difference)
		}
	}
	return writeCache(p.tree, layerID+deltaSuffix, []delta{d})
}

func (t Tree) pruneDeltas() {
	if t.Cache == "" {
		return
	}
	paths, _ := filepath.Glob(filepath.Join(t.Cache, "*"+deltaSuffix))
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > deltaLifetime {
			_ = os.Remove(path) // A stale delta only takes room.
		}
	}
}

func (s Snapshot) topID() string {
	if len(s) == 0 {
		return ""
	}
	return s[len(s)-1].ID
}

// Differences returns, by path, the files that differ between a snapshot of the tree and a later one. It reads only the
// deltas between them, and reports false if the cache lacks one.
func (t Tree) Differences(from, to Snapshot) (differences []Difference, known bool) {
	byPath := map[string]Difference{}
	for id := to.topID(); id != from.topID(); {
		deltas, ok := readCache[delta](t, filepath.Base(id)+deltaSuffix)
		if !ok || len(deltas) != 1 {
			return nil, false
		}
		for _, earlier := range deltas[0].Files {
			if later, changedAgain := byPath[earlier.Path]; changedAgain {
				earlier.To = later.To
			}
			byPath[earlier.Path] = earlier
		}
		id = deltas[0].Base
	}
	for _, difference := range byPath {
		if difference.From != difference.To {
			differences = append(differences, difference)
		}
	}
	slices.SortFunc(differences, func(a, b Difference) int { return comparePaths(a.Path, b.Path) })
	return differences, true
}
