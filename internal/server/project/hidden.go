package project

import (
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint/changes"
)

// Hiding is why a file is not part of the project as git sees it.
type Hiding string

// The reasons.
const (
	NotHidden Hiding = ""
	// Ignored is a file that a rule matches, and that no repository tracks.
	Ignored Hiding = "ignored"
	// InWorktree is a file of a linked worktree, which is another checkout of a repository.
	InWorktree Hiding = "worktree"
)

// Hidden says why a path is hidden, or would be if a file were there. root is the topmost hidden folder above it, or
// else the path itself. Both are empty if it is not hidden.
func (l *Listing) Hidden(path changes.Path) (root changes.Path, why Hiding) {
	if strings.HasPrefix(string(path), "/") { // No folder of the project leads to such a path.
		return "", NotHidden
	}
	parent := l.nearestFolder(path)
	for parent.path != parentOf(path) {
		name, _, _ := strings.Cut(relativeTo(parent.path, path), "/")
		parent = parent.subfolder(join(parent.path, name))
	}
	return parent.hides(path)
}

// nearestFolder returns the innermost folder above a path that the listing has.
func (l *Listing) nearestFolder(path changes.Path) *folder {
	for {
		path = parentOf(path)
		if f, found := l.folders[path]; found {
			return f
		}
	}
}

// folder is what decides whether the things in one folder are hidden.
type folder struct {
	path changes.Path
	// repository is the innermost one that the folder is in, or is the top of. It is nil if there is none.
	repository *repository
	// rules are those in force here. They are nil if there are none.
	rules *ruleFile
	// lfsRules match the files that are in Git LFS.
	lfsRules *ruleFile
	// hiddenRoot is the topmost hidden folder that this one is, or is in, and why is the reason for that.
	hiddenRoot changes.Path
	why        Hiding
}

func (f *folder) isTopOfRepository() bool { return f.repository != nil && f.repository.Path == f.path }

// subfolder returns a folder in this one, as it is before its own .git and .gitignore are read. As in git, no rule
// takes back what is in an ignored folder.
func (f *folder) subfolder(path changes.Path) *folder {
	sub := *f
	sub.path = path
	if f.why == NotHidden && f.rules.match(path, true) {
		sub.hiddenRoot = path
		sub.why = Ignored
	}
	return &sub
}

// hides is [Listing.Hidden] for a file that is directly in the folder.
func (f *folder) hides(path changes.Path) (root changes.Path, why Hiding) {
	switch {
	case f.repository.tracks(path):
		return "", NotHidden
	case f.why != NotHidden:
		return f.hiddenRoot, f.why
	case f.rules.match(path, false):
		return path, Ignored
	}
	return "", NotHidden
}

// ruleFile is a .gitignore, an info/exclude or a .gitattributes, and those that it overrides.
type ruleFile struct {
	folder changes.Path
	rules  []rule
	outer  *ruleFile
	// total is the number of rules here and in the outer files.
	total int64
}

// count returns how many rules a path may be checked against. r may be nil.
func (r *ruleFile) count() int64 {
	if r == nil {
		return 0
	}
	return r.total
}

// match follows the last rule to match a path, in the nearest file that has one. r may be nil.
func (r *ruleFile) match(path changes.Path, isFolder bool) bool {
	for ; r != nil; r = r.outer {
		name := relativeTo(r.folder, path)
		for _, rule := range slices.Backward(r.rules) {
			if rule.matches(name, isFolder) {
				return !rule.negated
			}
		}
	}
	return false
}
