package project

import (
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/internal/server/project/gitindex"
)

// Repository is a git repository in the project.
type Repository struct {
	// Path is its top folder, which is "" for the project's own.
	Path changes.Path
	// Head is empty if there is no commit yet, and Branch if HEAD is detached.
	Head   git.ID
	Branch string
	// BaseHead is the value of [git.BaseHeadRef].
	BaseHead git.ID
	// Refs has the loose and the packed refs, by their full names.
	Refs map[string]git.ID
	// Hooks has the files of .git/hooks, less the samples.
	Hooks map[string]changes.Sum
}

// repository is all that a listing knows of one.
type repository struct {
	Repository
	// outer is the repository that this one is nested in, if any.
	outer        *repository
	index        gitindex.Index
	usesSHA256   bool
	headIsPushed bool
}

// Repositories returns the project's own repository, if it has one, and the nested ones, sorted by path. It leaves out
// linked worktrees, and what is in ignored folders.
func (l *Listing) Repositories() []Repository {
	var found []Repository
	for _, f := range l.folders {
		if f.isTopOfRepository() {
			found = append(found, f.repository.Repository)
		}
	}
	slices.SortFunc(found, func(a, b Repository) int { return strings.Compare(string(a.Path), string(b.Path)) })
	return found
}

// UsesSHA256 reports whether the project's own repository has SHA-256 ids.
func (l *Listing) UsesSHA256() bool {
	top := l.folders[""].repository
	return top != nil && top.usesSHA256
}

var sha256Setting = regexp.MustCompile(`(?im)^\s*objectformat\s*=\s*"?sha256`)

func readRepository(files *gitFiles, top, gitDir changes.Path, limits *limits) (*repository, error) {
	gitFile := func(name string) []byte { return files.contents[join(gitDir, name)] }
	// Any number of .git files can point to one folder, so each reading of it counts.
	if err := limits.gitFileBytes.spend(int64(len(gitFile("config")))); err != nil {
		return nil, err
	}
	r := &repository{Repository: Repository{Path: top}, usesSHA256: sha256Setting.Match(gitFile("config"))}
	if err := r.readRefs(files, gitDir, limits); err != nil {
		return nil, err
	}
	if err := r.readHooks(files, join(gitDir, "hooks"), limits); err != nil {
		return nil, err
	}
	if err := r.readIndex(gitFile, &limits.indexBytes); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *repository) readHooks(files *gitFiles, hooksDir changes.Path, limits *limits) error {
	r.Hooks = map[string]changes.Sum{}
	paths := files.under(hooksDir)
	if err := limits.refs.spend(int64(len(paths))); err != nil {
		return err
	}
	for _, path := range paths {
		if sum, isHook := files.hooks[path]; isHook {
			r.Hooks[relativeTo(hooksDir, path)] = sum
		}
	}
	return nil
}

// readIndex takes an index that cannot be read for an empty one, so that the rules still hide what they match.
func (r *repository) readIndex(gitFile func(name string) []byte, memory *limit) error {
	idSize := sha1.Size
	if r.usesSHA256 {
		idSize = sha256.Size
	}
	reader := gitindex.Reader{Allowance: int(memory.most - memory.used)}
	index, err := reader.Read(gitFile, idSize)
	if errors.Is(err, gitindex.ErrTooLarge) {
		return memory.exceeded()
	}
	memory.used = memory.most - int64(reader.Allowance)
	r.index = index
	return nil
}

// tracks reports whether this repository, or one that it is nested in, has a path in its index. It may be nil.
func (r *repository) tracks(path changes.Path) bool {
	for ; r != nil; r = r.outer {
		if _, found := r.index.Find(relativeTo(r.Path, path)); found {
			return true
		}
	}
	return false
}

// skips reports whether a sparse checkout leaves out a path, or a folder or submodule that it is in. r may be nil.
func (r *repository) skips(path changes.Path) bool {
	if r == nil {
		return false
	}
	if entry, found := r.index.Find(relativeTo(r.Path, path)); found {
		return entry.SkipWorktree
	}
	for folder := parentOf(path); folder != r.Path; folder = parentOf(folder) {
		name := relativeTo(r.Path, folder)
		submodule, _ := r.index.Find(name)
		sparseFolder, _ := r.index.Find(name + "/")
		if submodule.SkipWorktree || sparseFolder.SkipWorktree {
			return true
		}
	}
	return false
}
