package checkpoint

import (
	"archive/tar"
	"path"
	"slices"
)

// survey returns what the tree has now, and the indexes of the lowest layers of the base, as far up as they are known.
// What is left out of one is left out of the other.
func (p *Plan) survey() (current []scannedEntry, indexes [][]entry, err error) {
	if p.tree.liesOn(p.base) {
		current, indexes, err = p.surveyOverlay()
	} else {
		current, indexes, err = p.surveyWhole()
	}
	if len(indexes) > 0 && p.base.startsWithInstall() {
		indexes[0] = p.tree.asInstalled(indexes[0])
	}
	return current, indexes, err
}

func (p *Plan) surveyWhole() ([]scannedEntry, [][]entry, error) {
	// The cache is read while the tree is scanned.
	cacheRead := make(chan [][]entry, 1)
	go func() {
		p.oldHashes = p.tree.cachedHashes()
		cacheRead <- p.tree.cachedIndexes(p.base)
	}()
	current, err := p.tree.scan(p.folder.root, &p.disturbance)
	return current, <-cacheRead, err
}

// surveyOverlay leaves out what neither the tree nor a higher layer has touched. The install's index comes from the
// lower folder, and has no hashes; see [Plan.storedHash].
func (p *Plan) surveyOverlay() ([]scannedEntry, [][]entry, error) {
	p.oldHashes = p.tree.cachedHashes()
	higher := p.tree.cachedIndexes(p.base[1:])
	merged, lower, err := p.tree.touchedParts(pathsAndFoldersOf(higher))
	if err != nil {
		return nil, nil, err
	}
	current, err := merged.scan(p.folder.root, &p.disturbance)
	if err != nil {
		return nil, nil, err
	}
	p.lower, err = openFolder(lower.Dir)
	if err != nil {
		return nil, nil, err
	}
	originals, err := lower.scan(p.lower.root, &disturbanceDetector{})
	if err != nil {
		return nil, nil, err
	}

	p.lowerFiles = map[string]scannedEntry{}
	lowest := make([]entry, len(originals))
	for i, e := range originals {
		lowest[i] = e.entry
		if e.Kind == tar.TypeReg {
			p.lowerFiles[e.Path] = e
		}
	}
	return current, slices.Insert(higher, 0, lowest), nil
}

// asInstalled marks the entries of an install's index as such. It drops those that the tree skips, which are then not
// stored as deleted, and come back as they were installed.
func (t Tree) asInstalled(index []entry) []entry {
	skippedFolders := map[string]bool{}
	kept := index[:0]
	for _, e := range index {
		isDir := e.Kind == tar.TypeDir
		if e.Path != topPath && (skippedFolders[path.Dir(e.Path)] || t.skips(e.Path, isDir)) {
			if isDir {
				skippedFolders[e.Path] = true
			}
			continue
		}
		e.installed = true
		kept = append(kept, e)
	}
	return kept
}
