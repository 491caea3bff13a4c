// Package gitindex reads git's index as gitformat-index(5) describes it: versions 2 to 4, split or sparse, with SHA-1
// or SHA-256 ids. Its input need not be trusted.
package gitindex

import (
	"errors"
	"slices"
	"strings"
	"time"
)

// ErrTooLarge says that the names in an index take more bytes than were allowed.
var ErrTooLarge = errors.New("the index is too large")

var errDamaged = errors.New("the index is damaged, or in an unknown format")

// Entry is a tracked path.
type Entry struct {
	// Path ends in a slash if the entry stands for a whole folder that a sparse checkout leaves out.
	Path string
	// Mode is a number such as 0o100644.
	Mode uint32
	// size and the time are those of the file when git last looked, cut to 32 bits.
	size, seconds, nanoseconds uint32
	SkipWorktree               bool
}

// Matches reports whether a file has the size and the time that git last saw. Some builds of git keep whole seconds.
func (e Entry) Matches(size int64, modified time.Time) bool {
	sameFraction := e.nanoseconds == 0 || e.nanoseconds == uint32(modified.Nanosecond())
	return e.size == uint32(size) && e.seconds == uint32(modified.Unix()) && sameFraction
}

// Index is what a repository tracks. The zero value tracks nothing.
type Index struct {
	entries []Entry // sorted by path
	// HasTree says that the root of the cache-tree is valid: nothing was staged since git last read or wrote a tree.
	HasTree bool
}

// Find returns the entry of a path.
func (x Index) Find(path string) (Entry, bool) {
	at, found := slices.BinarySearchFunc(x.entries, path, func(e Entry, path string) int {
		return strings.Compare(e.Path, path)
	})
	if !found {
		return Entry{}, false
	}
	return x.entries[at], true
}

// Reader reads indexes within one allowance of memory. The size of an index does not bound that, since the names of
// version 4 share their starts.
type Reader struct {
	// Allowance is how many more bytes the entries may take.
	Allowance int
}

// Read reads the index of a repository whose ids have idSize bytes. gitFile returns a file of the repository's own
// folder, or nil.
func (r *Reader) Read(gitFile func(name string) []byte, idSize int) (Index, error) {
	file, err := r.decode(gitFile("index"), idSize)
	if err != nil {
		return Index{}, err
	}
	entries := file.entries
	if file.split.sharedName != "" {
		shared, err := r.decode(gitFile(file.split.sharedName), idSize)
		if err != nil {
			return Index{}, err
		}
		entries, err = file.split.merge(shared.entries, file.entries)
		if err != nil {
			return Index{}, err
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	return Index{entries: entries, HasTree: file.hasTree}, nil
}
