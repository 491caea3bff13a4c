package guestapi

import (
	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/checkpoint/changes"
)

// ListChanged sends a Changed line. It takes as long as the changes are many, however large the workspace is.
var ListChanged = Stream[ChangedInput]{"/v1/changed"}

// MaxChangedBytes is the longest answer to ListChanged that a worker reads. A turn's end waits for it.
const MaxChangedBytes = 8 << 20

// ChangedInput names two snapshots of the workspace, of which the guest has just packed the second.
type ChangedInput struct {
	From checkpoint.Snapshot `json:"from"`
	To   checkpoint.Snapshot `json:"to"`
	// WithIndexes asks for git's indexes too, which grow with their repositories.
	WithIndexes bool `json:"with_indexes,omitempty"`
}

// Changed is the files of the project folder that differ between two snapshots, whether or not git ignores them.
type Changed struct {
	// Known is false if the guest cannot tell.
	Known   bool           `json:"known"`
	Written []changes.Path `json:"written,omitempty"`
	Deleted []changes.Path `json:"deleted,omitempty"`
	// GitFiles has the files that say whether git ignores those.
	GitFiles map[changes.Path][]byte `json:"git_files,omitempty"`
}
