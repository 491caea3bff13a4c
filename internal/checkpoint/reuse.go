package checkpoint

import (
	"archive/tar"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"
)

// This file has how a [Plan] finds content that the layers under the new one hold already. It looks only in files
// that the new layer deletes or replaces, so that its cost follows what has changed.

// minMovedSize is the size under which a file is stored again, since a reference would save next to nothing.
const minMovedSize = 128

// minEditedInstallSize is the size under which an install's file is a source only once it is gone from its path.
// Whoever reads a piece of an install reads all of it, and a restore without the install loses the file.
const minEditedInstallSize = 16 << 20

// recipe is a file as it was when the plan was made, in pieces.
type recipe struct {
	pieces []piece
	digest
}

// place is where in a source some content starts.
type place struct {
	source *entry
	offset int64
}

// reuseFinder gives recipes to the changes of a plan.
type reuseFinder struct {
	plan *Plan
	// smallSources has those that are not large by size, until they are hashed and go into byHash.
	smallSources map[int64][]*entry
	byHash       map[xxh3.Uint128]*entry
	// largeSources has the others, until their chunks go into byChunk.
	largeSources []*entry
	byChunk      map[chunk]place
	// origins has the sources that are in the manifest so far.
	origins    map[*entry]origin
	piecesLeft int
}

// findReusable plans to store changed files in pieces, where that saves something. kept has the indexes of the layers
// under the new one.
func (p *Plan) findReusable(kept [][]entry) error {
	heldBytes, usedPieces := measureLayers(kept)
	f := &reuseFinder{
		plan:         p,
		smallSources: map[int64][]*entry{},
		byHash:       map[xxh3.Uint128]*entry{},
		byChunk:      map[chunk]place{},
		origins:      map[*entry]origin{},
		piecesLeft:   maxPieces - usedPieces,
	}
	if heldBytes <= maxSourceBytes {
		f.gatherSources()
	}
	for i := range p.changes {
		c := &p.changes[i]
		var err error
		switch {
		case c.Kind != tar.TypeReg:
		case isLarge(c.Size):
			err = f.planLarge(c)
		default:
			err = f.planSmall(c)
		}
		if err != nil {
			return fmt.Errorf("pack %q: %w", c.Path, err)
		}
	}
	return nil
}

// measureLayers returns how much content some layers hold at most, and how many pieces they have.
func measureLayers(indexes [][]entry) (heldBytes int64, pieces int) {
	for _, index := range indexes {
		for i := range index {
			e := &index[i]
			heldBytes += e.Size
			if e.Layout != nil {
				heldBytes -= e.Layout.Borrowed
				pieces += e.Layout.Pieces
			}
		}
	}
	return heldBytes, pieces
}

func (f *reuseFinder) gatherSources() {
	for _, c := range f.plan.changes {
		source := c.previous
		switch {
		case source == nil || source.Kind != tar.TypeReg || len(source.Path) > maxSourcePath:
		case source.installed && c.Kind == tar.TypeReg && source.Size < minEditedInstallSize:
		case isLarge(source.Size):
			f.largeSources = append(f.largeSources, source)
		case source.Size >= minMovedSize:
			f.smallSources[source.Size] = append(f.smallSources[source.Size], source)
		}
	}
}

// planSmall looks for a source with just the content of a file. It reads the file only if one has its size.
func (f *reuseFinder) planSmall(c *change) error {
	unhashed, sizeMatches := f.smallSources[c.Size]
	if !sizeMatches {
		return nil
	}
	for _, source := range unhashed {
		hash, err := f.plan.storedHash(source)
		if err != nil {
			return err
		}
		f.byHash[hash] = source
	}
	f.smallSources[c.Size] = nil

	hash, err := f.plan.hashOf(f.plan.folder, c.scannedEntry)
	if err != nil || hash == (xxh3.Uint128{}) {
		return err
	}
	source := f.byHash[hash]
	needsOnlyEmptyTail := c.mayHaveGrown() && c.previous.Hash == hash
	if source != nil && source.Size == c.Size && !needsOnlyEmptyTail && f.piecesLeft > 0 {
		f.adopt(c, []piece{{origin: f.originOf(source), size: c.Size}}, digest{hash: hash})
	}
	return nil
}

// planLarge looks for holes in a file, and for its chunks in the sources. It reads the file only if it may find some.
func (f *reuseFinder) planLarge(c *change) error {
	p := f.plan
	file, stat, err := p.folder.openRegular(c.Path)
	if err != nil || file == nil {
		return err
	}
	defer file.Close()
	isSparse := file.hasHole(0, stat.Size)
	hasSources := len(f.largeSources) > 0 || len(f.byChunk) > 0
	if stat.Ino != c.inode || !isLarge(stat.Size) || (!isSparse && !hasSources) {
		return nil
	}

	c.cacheable = p.canCacheHash(c.scannedEntry)
	content := &digester{}
	content.reset(stat.Size)
	if c.mayHaveGrown() && c.previous.Size <= stat.Size && !file.hasHole(c.previous.Size, stat.Size) {
		if err := p.folder.copyRange(content, file, 0, c.previous.Size, p.tree.reportProgress); err != nil {
			return err
		}
		if content.sum().hash == c.previous.Hash {
			c.storedPrefix = content // A tail does as well as pieces here, and needs no newer format.
			return nil
		}
		c.previous = nil // This spares the writing another try at a tail.
	}
	rest := stat.Size - content.size
	if err := p.folder.copyRange(content, file, content.size, rest, p.tree.reportProgress); err != nil {
		return err
	}
	return f.planChunks(c, content.sum(), isSparse)
}

func (f *reuseFinder) planChunks(c *change, content digest, isSparse bool) error {
	if err := f.indexChunks(); err != nil {
		return err
	}
	savesSomething := slices.ContainsFunc(content.chunks, func(part chunk) bool {
		return f.byChunk[part].source != nil || (isSparse && part.isHole())
	})
	if !savesSomething || len(content.chunks) > f.piecesLeft {
		return nil
	}
	var pieces []piece
	for _, part := range content.chunks {
		next := piece{origin: fromLayer, size: part.Size}
		if found, isStored := f.byChunk[part]; isStored {
			next.origin = f.originOf(found.source)
			next.offset = found.offset
		} else if part.isHole() {
			next.origin = fromHole
		}
		pieces = appendPiece(pieces, next)
	}
	f.adopt(c, pieces, content)
	return nil
}

func (f *reuseFinder) indexChunks() error {
	for _, source := range f.largeSources {
		chunks, err := f.plan.storedChunks(source)
		if err != nil {
			return err
		}
		var offset int64
		for _, part := range chunks {
			// A sandbox's own file is the better source of a chunk that an install has too.
			_, isKnown := f.byChunk[part]
			if !part.isHole() && (!isKnown || !source.installed) {
				f.byChunk[part] = place{source: source, offset: offset}
			}
			offset += part.Size
		}
	}
	f.largeSources = nil
	return nil
}

// originOf puts a source in the manifest, if it is not there yet.
func (f *reuseFinder) originOf(source *entry) origin {
	number, isListed := f.origins[source]
	if !isListed {
		number = origin(len(f.plan.sources))
		f.origins[source] = number
		f.plan.sources = append(f.plan.sources, source.Path)
	}
	return number
}

func (f *reuseFinder) adopt(c *change, pieces []piece, content digest) {
	c.recipe = &recipe{pieces: pieces, digest: content}
	f.piecesLeft -= len(pieces)
	f.plan.format = FormatPieces
}
