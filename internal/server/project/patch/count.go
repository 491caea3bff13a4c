package patch

import (
	"github.com/respawn/respawn/internal/server/project"
	"github.com/respawn/respawn/sandbox"
)

// Count returns how many files a diff of two listings has, and what it leaves out. It reads no contents.
func Count(from, to *project.Listing) (files int, leftOut sandbox.LeftOut) {
	var d Diff
	d.choose(from, to, project.Compare(from, to), false)
	return len(d.changes), d.leftOut
}
