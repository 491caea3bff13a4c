package guestapi

import (
	"bufio"
	"slices"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
)

// MaxListingBytes bounds a line of JSON that lists a project's files.
const MaxListingBytes = 128 << 20

// MaxWorkHeaderBytes bounds a [WorkHeader].
const MaxWorkHeaderBytes = 16 << 20

// WorkInput has commits that the reader has, which a bundle leaves out.
type WorkInput struct {
	Have []git.ID `json:"have"`
}

// WorkHeader says what the bundle that follows it does not hold.
type WorkHeader struct {
	Notices []string `json:"notices,omitempty"`
	// Partial says that work stays behind which apply would bring, such as that in a submodule.
	Partial bool `json:"partial,omitempty"`
	// Branches has the tip of each branch that neither the bundle nor a remote has. It may be one of the user's own.
	Branches map[string]git.ID `json:"branches,omitempty"`
	// LFSObjects has the SHA-256 of each file in the sandbox's .git/lfs that the bundle points to.
	LFSObjects []string `json:"lfs_objects,omitempty"`
	// Checkpoint is set by the worker, to one whose changes are all in the bundle or named.
	Checkpoint string `json:"checkpoint,omitempty"`
}

// SyncHeader is the first line of a sync's upload. The contents that it names follow, as [changes.Blobs.Send] writes
// them.
type SyncHeader struct {
	// WorkingTree is where the changes come from, and Base the digest of the base that they were found against.
	WorkingTree string `json:"working_tree"`
	Base        string `json:"base"`
	// Local has the user's changes to that base.
	Local []changes.Change `json:"local"`
	// Edits are those changes, merged with the agent's, as they are to be made in the sandbox.
	Edits        []changes.Change `json:"edits"`
	Repositories []UserHead       `json:"repositories"`
}

// UserHead is the commit that the user has checked out in the project's repository, or in one inside it.
type UserHead struct {
	Path   changes.Path `json:"path"`
	Commit git.ID       `json:"commit"`
	Branch string       `json:"branch,omitempty"`
	// Pack has the objects that the sandbox lacks. There is none if the commit is the one that it had from the user.
	Pack changes.Sum `json:"pack,omitempty"`
	// LeftOut has the files that those commits change, and that the user's sparse checkout lacks.
	LeftOut []changes.Path `json:"left_out,omitempty"`
}

// Synced says what a sync did to the sandbox's commits, in sentences for its user and its agents.
type Synced struct {
	Notices []string `json:"notices,omitempty"`
}

// ReadSync reads a sync's upload, and stores its contents.
func ReadSync(upload *bufio.Reader, blobs changes.Blobs) (SyncHeader, error) {
	header, err := ReadLine[SyncHeader](upload, MaxListingBytes)
	if err != nil {
		return header, err
	}
	return header, blobs.Receive(upload, header.Contents())
}

// Contents returns the versions whose contents follow the header.
func (h SyncHeader) Contents() []changes.Version {
	var versions []changes.Version
	for _, change := range slices.Concat(h.Local, h.Edits) {
		versions = append(versions, change.To)
	}
	for _, repository := range h.Repositories {
		versions = append(versions, changes.Version{Sum: repository.Pack})
	}
	return versions
}
