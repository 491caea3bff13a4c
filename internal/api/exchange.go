package api

import (
	"encoding/json"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
)

// Comparison is the first line of an answer that compares a sandbox with a working tree's base. The contents of its
// files follow, as [changes.Blobs.Send] writes them.
type Comparison struct {
	// Checkpoint has the sandbox's side, and Base is a digest of the other.
	Checkpoint   string         `json:"checkpoint"`
	Base         string         `json:"base"`
	Files        []ComparedFile `json:"files"`
	Repositories []Repository   `json:"repositories"`
	// Pulled has the commits of the recent pulls that are ahead of the base, newest first. A working tree that has
	// merged one says so, and compares again.
	Pulled []git.ID `json:"pulled,omitempty"`
	// Notices name what has changed in the sandbox, and is not among the files.
	Notices []string `json:"notices,omitempty"`
}

// ComparedFile is a path as the base and the sandbox have it.
type ComparedFile struct {
	Path    changes.Path    `json:"path"`
	Base    changes.Version `json:"base,omitzero"`
	Sandbox changes.Version `json:"sandbox,omitzero"`
	// Start is the version that was uploaded or cloned. Its content does not follow.
	Start changes.Version `json:"start,omitzero"`
	// BaseIgnored says that git ignored the file in the base, so the working tree may never have been given it.
	BaseIgnored bool `json:"base_ignored,omitempty"`
}

// Contents returns the versions whose contents follow the comparison.
func (c Comparison) Contents() []changes.Version {
	var versions []changes.Version
	for _, file := range c.Files {
		versions = append(versions, file.Base, file.Sandbox)
	}
	return versions
}

// Repository is the project's repository, whose path is "", or one inside it.
type Repository struct {
	Path changes.Path `json:"path"`
	Head git.ID       `json:"head,omitempty"`
	// UserHead is the commit that it last had from its user.
	UserHead git.ID `json:"user_head,omitempty"`
}

// Manifest has the files of a working tree.
type Manifest map[changes.Path]changes.Version

// MarshalJSON escapes the paths. Package json unescapes keys whose kind is string, but writes them as they are.
func (m Manifest) MarshalJSON() ([]byte, error) {
	escaped := make(map[string]changes.Version, len(m))
	for path, version := range m {
		text, err := path.MarshalText()
		if err != nil {
			return nil, err
		}
		escaped[string(text)] = version
	}
	return json.Marshal(escaped)
}

// PulledTree is the id of the working tree that stands for every pull.
const PulledTree = "pulled"

// Unsaved is the work in a sandbox that was never pulled, applied or pushed.
type Unsaved struct {
	// Files has the first 100 of FileCount.
	Files     []string `json:"files"`
	FileCount int      `json:"file_count"`
	// Branches has those, other than the one that is checked out, with commits that are nowhere else.
	Branches []string `json:"branches"`
}
