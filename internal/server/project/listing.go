// Package project reads the project folder of a checkpoint as git would see it, without running git. A sandbox wrote
// all that it reads, so what it keeps in memory has limits.
package project

import (
	"iter"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/checkpoint/changes"
)

// Listing is the files of a project folder: regular files, symbolic links and hard links, but no .git and nothing in
// one. It does not change once it is read.
type Listing struct {
	open     checkpoint.Opener
	snapshot checkpoint.Snapshot

	files []file // sorted by path
	// folders has the top folder, and each that a file or a repository is in.
	folders map[changes.Path]*folder
}

// file is a file or a link.
type file struct {
	path    changes.Path
	version changes.Version
	size    int64
	modTime int64 // in nanoseconds since 1970
	// source is the entry of the snapshot that has the content. For a hard link, that is another entry.
	source string
	hidden bool
}

// findFile searches files that are sorted by path.
func findFile(files []file, path changes.Path) (file, bool) {
	at, found := slices.BinarySearchFunc(files, path, func(f file, path changes.Path) int {
		return strings.Compare(string(f.path), string(path))
	})
	if !found {
		return file{}, false
	}
	return files[at], true
}

// Version returns what is at a path, even if that is hidden. It is zero if nothing is.
func (l *Listing) Version(path changes.Path) changes.Version {
	f, _ := findFile(l.files, path)
	return f.version
}

// Visible yields the files that are not hidden, sorted by path.
func (l *Listing) Visible() iter.Seq2[changes.Path, changes.Version] {
	return func(yield func(changes.Path, changes.Version) bool) {
		for _, f := range l.files {
			if !f.hidden && !yield(f.path, f.version) {
				return
			}
		}
	}
}

// HiddenPaths yields the paths of the other files.
func (l *Listing) HiddenPaths() iter.Seq[changes.Path] {
	return func(yield func(changes.Path) bool) {
		for _, f := range l.files {
			if f.hidden && !yield(f.path) {
				return
			}
		}
	}
}

// parentOf returns the folder that a path is in. The top folder is "".
func parentOf(path changes.Path) changes.Path {
	return path[:max(0, strings.LastIndexByte(string(path), '/'))]
}

// join returns the path of a name in a folder.
func join(folder changes.Path, name string) changes.Path {
	if folder == "" {
		return changes.Path(name)
	}
	return folder + "/" + changes.Path(name)
}

// relativeTo returns a path as seen from one of the folders above it.
func relativeTo(folder, path changes.Path) string {
	if folder == "" {
		return string(path)
	}
	return string(path[len(folder)+1:])
}
