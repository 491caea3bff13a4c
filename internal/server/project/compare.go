package project

import (
	"iter"

	"github.com/respawn/respawn/internal/checkpoint/changes"
)

// Comparison is how two listings differ. Each list is sorted by path.
type Comparison struct {
	// Changes has the paths that differ and are visible afterwards, or are deleted and were visible.
	Changes []changes.Change
	// Hidden has the other paths that differ.
	Hidden []changes.Change
	// Revealed has the files of both listings that were hidden and are now visible, whether or not they differ.
	Revealed []changes.Path
}

// Compare returns how one listing became another. A file that a sparse checkout now leaves out has not changed.
func Compare(from, to *Listing) Comparison {
	var c Comparison
	for before, after := range pairs(from.files, to.files) {
		deleted := !after.version.Exists()
		if before.hidden && !deleted && !after.hidden {
			c.Revealed = append(c.Revealed, after.path)
		}
		if before.version == after.version {
			continue
		}
		if deleted && to.nearestFolder(after.path).repository.skips(after.path) {
			continue
		}
		change := changes.Change{Path: after.path, From: before.version, To: after.version}
		if after.hidden || (deleted && before.hidden) {
			c.Hidden = append(c.Hidden, change)
		} else {
			c.Changes = append(c.Changes, change)
		}
	}
	return c
}

// pairs yields each path of two sorted lists as both have it. On a side that lacks it, the file has only its path.
func pairs(from, to []file) iter.Seq2[file, file] {
	return func(yield func(file, file) bool) {
		for len(from) > 0 || len(to) > 0 {
			var before, after file
			switch {
			case len(to) == 0 || (len(from) > 0 && from[0].path < to[0].path):
				before, after = from[0], file{path: from[0].path}
				from = from[1:]
			case len(from) == 0 || to[0].path < from[0].path:
				before, after = file{path: to[0].path}, to[0]
				to = to[1:]
			default:
				before, after = from[0], to[0]
				from, to = from[1:], to[1:]
			}
			if !yield(before, after) {
				return
			}
		}
	}
}
