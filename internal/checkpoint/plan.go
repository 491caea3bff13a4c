package checkpoint

import (
	"archive/tar"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
)

// Plan is the difference between a tree and a snapshot, ready to be written as a layer.
type Plan struct {
	// Keep is how many layers of the base go under the new one.
	Keep int

	tree    Tree
	folder  *folder
	base    Snapshot
	changes []change
	hasher  *xxh3.Hasher
	// before and now are the sightings by inode: those in the cache, and those that hold today.
	before, now map[uint64]sighting
	learned     bool

	instant instant
	// mapped is read once, after the scan and before any content. A mapping that is made later moves
	// its file's ctime with its first write.
	mapped       func() map[uint64]bool
	storedMapped bool
}

// change is a path to store, and what the layers under it have there.
type change struct {
	found
	was *entry
}

// settle is how old a ctime must be before it can be relied on to move at the next write.
const settle = 2 * ClockTick

// waste is the dead content, beyond the tree's own size, at which a snapshot starts afresh.
const waste = 64 << 20

// Plan compares the tree with base, which may be any earlier snapshot or none.
func (t Tree) Plan(base Snapshot) (_ *Plan, err error) {
	p := &Plan{tree: t, base: base, hasher: xxh3.New(), now: map[uint64]sighting{}}
	p.instant.at = time.Now()
	p.mapped = func() map[uint64]bool { return nil }
	if t.Mapped != nil {
		p.mapped = sync.OnceValue(t.Mapped)
	}
	if p.folder, err = openFolder(t.Dir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = p.Close()
		}
	}()
	loaded := make(chan [][]entry, 1)
	go func() {
		p.loadSightings()
		loaded <- t.known(base)
	}()
	current, err := t.scan(p.folder.root, &p.instant)
	indexes := <-loaded
	if err != nil {
		return nil, err
	}
	if err := p.compare(current, indexes); err != nil {
		return nil, err
	}
	switch {
	case p.Empty():
		p.saveSightings()
	case wasteful(current, indexes):
		err = p.compare(current, nil)
	case len(indexes) >= MaxLayers:
		err = p.compare(current, indexes[:base.makeRoom()])
	}
	return p, err
}

// Empty reports whether the first Keep layers of the base are the tree already.
func (p *Plan) Empty() bool { return len(p.changes) == 0 }

// Close releases the tree.
func (p *Plan) Close() error { return p.folder.Close() }

func wasteful(current []found, indexes [][]entry) bool {
	var live, dead int64
	for _, f := range current {
		live += f.Size
	}
	largest := map[string]int64{}
	for _, index := range slices.Backward(indexes) {
		for _, e := range index {
			if e.Kind == deleted {
				largest[e.Path] = 0
			} else if size, gone := largest[e.Path]; gone && e.Size > size {
				dead, largest[e.Path] = dead+e.Size-size, e.Size
			}
		}
	}
	return dead > live+waste
}

func (p *Plan) compare(current []found, indexes [][]entry) error {
	stored := flatten(indexes)
	p.Keep, p.changes = len(indexes), make([]change, 0, max(len(current)-len(stored), 0))
	rewritten := map[string]bool{}
	for _, f := range current {
		was := stored[f.Path]
		delete(stored, f.Path)
		same, err := p.same(f, was)
		if err != nil {
			return err
		}
		// A restore replaces a changed file, which parts it from its other names.
		if !same || (f.Kind == tar.TypeLink && rewritten[f.Link]) {
			p.changes = append(p.changes, change{f, was})
			rewritten[f.Path] = f.shared
		}
	}
	for path := range stored {
		p.changes = append(p.changes, change{found: found{entry: entry{Path: path, Kind: deleted}}})
	}
	slices.SortFunc(p.changes, func(a, b change) int { return comparePaths(a.Path, b.Path) })
	return nil
}

func (p *Plan) same(f found, was *entry) (bool, error) {
	if was == nil {
		return false, nil
	}
	f.Hash = was.Hash
	switch {
	case f.Path == top: // its time moves when respawn marks the volume
		f.ModTime = was.ModTime
	case f.Kind == tar.TypeLink:
		return was.Kind == tar.TypeLink && was.Link == f.Link, nil
	}
	if f.entry != *was || f.Kind != tar.TypeReg {
		return f.entry == *was, nil
	}
	if seen, ok := p.before[f.inode]; ok && seen.Changed == f.changed {
		p.now[f.inode] = seen
		return seen.Hash == was.Hash, nil
	}
	file, _, err := p.folder.openRegular(f.Path)
	if file == nil {
		return false, err
	}
	defer file.Close()
	trusted := p.canTrust(f)
	p.hasher.Reset()
	if err := p.folder.copy(p.hasher, p.filter(file)); err != nil {
		return false, err
	}
	if trusted {
		p.sight(f)
	}
	return p.hasher.Sum128() == was.Hash, nil
}

func (p *Plan) filter(r io.Reader) io.Reader {
	r = reporting{p.tree.progress, r}
	if p.tree.Filter == nil {
		return r
	}
	return p.tree.Filter(r)
}

// canTrust reports whether a file that is about to be read will get a new ctime at its next change.
// What a filter makes of a file can change while the file does not.
func (p *Plan) canTrust(f found) bool {
	return p.tree.Filter == nil && !p.mapped()[f.inode] && olderBy(settle, f.changed, time.Now())
}

// sight notes the hash of the file that has just been read.
func (p *Plan) sight(f found) {
	p.now[f.inode] = sighting{Inode: f.inode, Changed: f.changed, Hash: p.hasher.Sum128()}
	p.learned = true
}

func (p *Plan) loadSightings() {
	sightings, _ := readCache[sighting](p.tree, sightingsFile)
	p.before = make(map[uint64]sighting, len(sightings))
	for _, s := range sightings {
		p.before[s.Inode] = s
	}
}

func (p *Plan) saveSightings() {
	if !p.learned {
		return
	}
	sightings := make([]sighting, 0, len(p.now))
	for _, s := range p.now {
		sightings = append(sightings, s)
	}
	_ = writeCache(p.tree, sightingsFile, sightings) // a full disk must not stop a checkpoint
}
