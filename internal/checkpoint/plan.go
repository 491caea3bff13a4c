package checkpoint

import (
	"archive/tar"
	"errors"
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
	// baseIndexes and touched compare the tree with all of the base, where changes go by the layers that are kept.
	baseIndexes [][]entry
	touched     []change
	// sources is the manifest of the new layer.
	sources  []string
	format   Format
	digester digester

	// lower is the lower folder of an overlay, and lowerFiles has those of its files that were surveyed, by path.
	lower      *folder
	lowerFiles map[string]scannedEntry

	// oldHashes are those that the cache had, and validHashes those known to hold now.
	oldHashes, validHashes map[fileVersion]xxh3.Uint128
	// hasNewHashes says that validHashes has one that the cache lacks.
	hasNewHashes bool

	disturbance disturbanceDetector
	// mappedInodes calls [Tree.Mapped] once, after the scan and before any content is read. A mapping that is made
	// later moves its file's ctime with its first write.
	mappedInodes func() map[uint64]bool
	storedMapped bool
}

// change is a path to store in the new layer.
type change struct {
	scannedEntry
	// previous is what the layers under the new one have at the path, or nil.
	previous *entry
	// recipe is set if the file is to be stored in pieces.
	recipe *recipe
	// storedPrefix is set if the file was found to start with all of previous, and has digested that much.
	storedPrefix *digester
	// cacheable is what [Plan.canCacheHash] said before the file was read for one of those two.
	cacheable bool
}

// mayHaveGrown reports whether a tail could do for a file. No tail follows an install's file, so that a layer of
// format 1 can be used without the install.
func (c change) mayHaveGrown() bool {
	previous := c.previous
	return previous != nil && previous.Kind == tar.TypeReg && !previous.installed &&
		previous.Size != 0 && previous.Size <= c.Size
}

func compareChanges(a, b change) int { return comparePaths(a.Path, b.Path) }

// maxExtraDeadBytes is by how much the content of deleted files may exceed the tree's own size before a snapshot
// starts afresh.
const maxExtraDeadBytes = 64 << 20

// Plan compares the tree with base, which may be any earlier snapshot or none. The caller must close the plan.
func (t Tree) Plan(base Snapshot) (*Plan, error) {
	p, err := t.newPlan(base)
	if err != nil {
		return nil, err
	}
	if err := p.findChanges(); err != nil {
		_ = p.Close()
		return nil, err
	}
	return p, nil
}

func (t Tree) newPlan(base Snapshot) (*Plan, error) {
	p := &Plan{
		tree:         t,
		base:         base,
		validHashes:  map[fileVersion]xxh3.Uint128{},
		disturbance:  disturbanceDetector{start: time.Now()},
		mappedInodes: func() map[uint64]bool { return nil },
	}
	if t.Mapped != nil {
		p.mappedInodes = sync.OnceValue(t.Mapped)
	}
	var err error
	p.folder, err = openFolder(t.Dir)
	return p, err
}

// Empty reports whether the first Keep layers of the base are the tree already.
func (p *Plan) Empty() bool { return len(p.changes) == 0 }

// Format is that of the layer which [Plan.Write] writes.
func (p *Plan) Format() Format { return p.format }

// Disturbed reports whether the tree changed between [Tree.Plan] and the end of [Plan.Write], so
// that the layer may hold parts of different moments.
func (p *Plan) Disturbed() bool { return p.disturbance.disturbed.Load() }

// StoredMapped reports whether the layer has a file that is mapped for writing. Such a file may
// have changed meanwhile with no sign of it.
func (p *Plan) StoredMapped() bool { return p.storedMapped }

// Close releases the tree.
func (p *Plan) Close() error {
	err := p.folder.Close()
	if p.lower != nil {
		err = errors.Join(err, p.lower.Close())
	}
	return err
}

// findChanges scans the tree, and decides which layers to keep and what the new one holds.
func (p *Plan) findChanges() error {
	current, indexes, err := p.survey()
	if err != nil {
		return err
	}
	if err := p.compare(current, indexes); err != nil {
		return err
	}
	p.baseIndexes = indexes
	p.touched = p.changes

	// An install's layer is shared, so no new layer takes its place.
	shared := 0
	if p.base.startsWithInstall() {
		shared = min(1, len(indexes))
	}
	switch {
	case p.Empty():
		p.saveHashes() // No call to Write follows, which would save them.
		return nil
	case hasTooMuchDeadContent(current, indexes[shared:]):
		err = p.compare(current, indexes[:shared])
	case len(indexes) >= MaxLayers:
		err = p.compare(current, indexes[:shared+p.base[shared:].layersToKeep()])
	}
	// Pieces are read from a file out of order, which a filter cannot follow.
	if err != nil || p.tree.Format < FormatPieces || p.tree.Filter != nil {
		return err
	}
	return p.findReusable(indexes[:p.Keep])
}

// hasTooMuchDeadContent reports whether the layers hold far more content of deleted files than the tree has content.
// A restore would unpack all of it, only to delete it again.
func hasTooMuchDeadContent(current []scannedEntry, indexes [][]entry) bool {
	var liveBytes, deadBytes int64
	for _, e := range current {
		liveBytes += e.Size
	}
	// For each path that a higher layer deletes, this has the largest size met under that layer so far.
	deletedSizes := map[string]int64{}
	for _, index := range slices.Backward(indexes) {
		for _, e := range index {
			if e.Kind == kindDeleted {
				deletedSizes[e.Path] = 0
				continue
			}
			if e.Layout != nil {
				deadBytes -= e.Layout.Moved // It lives on here, though its old path counts as deleted.
			}
			counted, deletedLater := deletedSizes[e.Path]
			if deletedLater && e.dataSize() > counted {
				deadBytes += e.dataSize() - counted
				deletedSizes[e.Path] = e.dataSize()
			}
		}
	}
	return deadBytes > liveBytes+maxExtraDeadBytes
}

// compare sets the plan to keep the layers that have these indexes, and to store what differs from them.
func (p *Plan) compare(current []scannedEntry, indexes [][]entry) error {
	unmatched := mergeIndexes(indexes)
	p.Keep = len(indexes)
	p.changes = make([]change, 0, max(len(current)-len(unmatched), 0))
	// A restore replaces a changed file, which parts it from its other names. So those are stored again with it.
	needsRelinking := map[string]bool{}
	linkTargets := linkTargetsOf(current)
	for _, e := range current {
		previous := unmatched[e.Path]
		delete(unmatched, e.Path)
		unchanged, err := p.isUnchanged(e, previous)
		if err != nil {
			return err
		}
		// No hard link leads to an install's entry, since a reader may have only the install's outline.
		if unchanged && previous.installed && linkTargets[e.Path] {
			unchanged = false
		}
		if !unchanged || (e.Kind == tar.TypeLink && needsRelinking[e.Link]) {
			p.changes = append(p.changes, change{scannedEntry: e, previous: previous})
			needsRelinking[e.Path] = e.hardLinked
		}
	}
	for path, previous := range unmatched {
		p.changes = append(p.changes, change{scannedEntry: scannedEntry{entry: deletionOf(path)}, previous: previous})
	}
	slices.SortFunc(p.changes, compareChanges)
	return nil
}

func linkTargetsOf(entries []scannedEntry) map[string]bool {
	targets := map[string]bool{}
	for i := range entries {
		if entries[i].Kind == tar.TypeLink {
			targets[entries[i].Link] = true
		}
	}
	return targets
}

// mergeIndexes returns the entries that a stack of layers leaves, by path.
func mergeIndexes(indexes [][]entry) map[string]*entry {
	sizeHint := 0
	if len(indexes) > 0 {
		sizeHint = len(indexes[0])
	}
	merged := make(map[string]*entry, sizeHint)
	for _, index := range indexes {
		for i, e := range index {
			if e.Kind == kindDeleted {
				delete(merged, e.Path)
			} else {
				merged[e.Path] = &index[i]
			}
		}
	}
	return merged
}

// isUnchanged reports whether the stored entry, which may be nil, still describes a path.
func (p *Plan) isUnchanged(current scannedEntry, stored *entry) (bool, error) {
	if stored == nil || !sameMetadata(current.entry, *stored) {
		return false, nil
	}
	if current.Kind != tar.TypeReg {
		return true, nil
	}
	storedHash, err := p.storedHash(stored)
	if err != nil {
		return false, err
	}
	currentHash, err := p.hashOf(p.folder, current)
	return currentHash == storedHash, err
}

func sameMetadata(current, stored entry) bool {
	switch {
	case current.Path == topPath:
		// The time of the top moves when respawn marks the volume, so it does not count.
		current.ModTime = stored.ModTime
	case current.Kind == tar.TypeLink:
		return stored.Kind == tar.TypeLink && stored.Link == current.Link
	}
	current.Hash = stored.Hash // A scan does not hash.
	current.Layout = stored.Layout
	current.installed = stored.installed
	return current == stored
}
