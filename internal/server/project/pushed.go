package project

import (
	"strconv"
	"time"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
)

// IsPushed reports whether a remote has a path as it is here, as far as that can be told without git's objects. In the
// innermost repository, HEAD must be the tip of a remote branch, nothing may be staged, and the file must be as the
// index last saw it, or be in neither.
func (l *Listing) IsPushed(path changes.Path) bool {
	r := l.nearestFolder(path).repository
	if r == nil || !r.headIsPushed || !r.index.HasTree {
		return false
	}
	entry, tracked := r.index.Find(relativeTo(r.Path, path))
	f, exists := findFile(l.files, path)
	if !exists {
		return !tracked || entry.SkipWorktree
	}
	// A change of mode alone leaves the size and the time as they were.
	sameMode := git.Mode(strconv.FormatUint(uint64(entry.Mode), 8)) == f.version.Mode
	return tracked && sameMode && entry.Matches(f.size, time.Unix(0, f.modTime))
}
