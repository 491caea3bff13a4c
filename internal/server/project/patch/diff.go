// Package patch writes how two listings of a project differ, as a patch that git apply takes or as counts of lines.
package patch

import (
	"path"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/internal/server/project"
	"github.com/respawn/respawn/sandbox"
)

// Diff is the changes to show, with their contents on disk.
type Diff struct {
	changes []changes.Change
	leftOut sandbox.LeftOut
	blobs   changes.Blobs
	// usesSHA256 is true of the repository that the patch is for. git apply checks ids in its own format.
	usesSHA256 bool
	isInLFS    func(changes.Path) bool
}

// New compares two listings. With all, the diff has hidden files too. The caller must close it.
func New(from, to *project.Listing, all bool) (*Diff, error) {
	return newDiff(from, to, project.Compare(from, to), all)
}

// NewOf is [New] for some paths alone, of which those that are hidden are only counted.
func NewOf(from, to *project.Listing, paths map[changes.Path]bool) (*Diff, error) {
	comparison := project.Compare(from, to)
	isUnwanted := func(change changes.Change) bool { return !paths[change.Path] }
	comparison.Changes = slices.DeleteFunc(comparison.Changes, isUnwanted)
	comparison.Hidden = slices.DeleteFunc(comparison.Hidden, isUnwanted)
	return newDiff(from, to, comparison, false)
}

func newDiff(from, to *project.Listing, comparison project.Comparison, all bool) (*Diff, error) {
	blobs, err := changes.NewBlobs()
	if err != nil {
		return nil, err
	}
	d := &Diff{blobs: blobs, usesSHA256: from.UsesSHA256(), isInLFS: from.IsInLFS}
	d.choose(from, to, comparison, all)

	for _, listing := range []*project.Listing{from, to} {
		if err := listing.Fetch(blobs, d.Paths()); err != nil {
			d.Close()
			return nil, err
		}
	}
	return d, nil
}

// Close removes the contents.
func (d *Diff) Close() { d.blobs.Close() }

// Paths lists the files that the diff shows.
func (d *Diff) Paths() []changes.Path { return changes.PathsOf(d.changes) }

// LeftOut counts the others that have changed.
func (d *Diff) LeftOut() sandbox.LeftOut { return d.leftOut }

// choose works out which changes are shown, and counts the rest.
func (d *Diff) choose(from, to *project.Listing, comparison project.Comparison, all bool) {
	shown := comparison.Changes
	for _, change := range comparison.Hidden {
		switch {
		case all:
			shown = append(shown, change)
		case change.To.Exists():
			d.countHidden(to.Hidden(change.Path))
		default:
			d.countHidden(from.Hidden(change.Path))
		}
	}
	slices.SortFunc(shown, func(a, b changes.Change) int { return strings.Compare(string(a.Path), string(b.Path)) })
	count := len(shown)
	d.changes = slices.DeleteFunc(shown, isRefusedByGit)
	d.leftOut.Refused = count - len(d.changes)
}

func (d *Diff) countHidden(root changes.Path, why project.Hiding) {
	if why != project.InWorktree {
		d.leftOut.Ignored++
		return
	}
	if d.leftOut.Worktrees == nil {
		d.leftOut.Worktrees = map[string]int{}
	}
	d.leftOut.Worktrees[quote(string(root))]++
}

// isRefusedByGit knows the paths that git does not write: what some file system takes for .git, even after a
// backslash, and a .gitmodules that is a link.
func isRefusedByGit(change changes.Change) bool {
	for name := range strings.FieldsFuncSeq(string(change.Path), func(r rune) bool { return r == '/' || r == '\\' }) {
		if name != "." && name != ".." && !changes.Path(name).IsWritable() {
			return true
		}
	}
	isLink := change.From.Mode == git.ModeSymlink || change.To.Mode == git.ModeSymlink
	return isLink && strings.EqualFold(path.Base(string(change.Path)), ".gitmodules")
}
