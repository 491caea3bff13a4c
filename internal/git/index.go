package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Mode is the kind of an entry of an index or a tree. The empty one stands for a path that is not there.
type Mode string

// The modes that git knows.
const (
	ModeFile       Mode = "100644"
	ModeExecutable Mode = "100755"
	ModeSymlink    Mode = "120000"
	ModeSubmodule  Mode = "160000"
)

// IsFile reports whether the mode is that of a regular file.
func (m Mode) IsFile() bool { return m == ModeFile || m == ModeExecutable }

// Object is what a tree or an index has at a path. The zero value is nothing.
type Object struct {
	Mode Mode
	ID   ID
}

// IndexEntry is one entry of an index.
type IndexEntry struct {
	Object
	Path string
	// Stage is 0, unless the path has a conflict.
	Stage int
	// SkipWorktree and AssumeUnchanged are the two flags that keep git from looking at the file.
	SkipWorktree, AssumeUnchanged bool
}

// Index lists the index, whatever its format.
func (r Repo) Index(ctx context.Context) ([]IndexEntry, error) {
	lines, err := r.List(ctx, "ls-files", "-z", "-v", "--stage")
	if err != nil {
		return nil, err
	}
	entries := make([]IndexEntry, len(lines))
	for i, line := range lines {
		description, path, _ := strings.Cut(line, "\t")
		fields := strings.Fields(description)
		if len(fields) != 4 {
			return nil, fmt.Errorf("git ls-files printed %q", line)
		}
		tag := fields[0]
		entries[i] = IndexEntry{
			Object:          Object{Mode: Mode(fields[1]), ID: ID(fields[2])},
			Path:            path,
			Stage:           int(fields[3][0] - '0'),
			SkipWorktree:    strings.ToUpper(tag) == "S",
			AssumeUnchanged: strings.ToUpper(tag) != tag,
		}
	}
	return entries, nil
}

// Has reports whether the working tree has anything at a path.
func (r Repo) Has(path string) bool {
	_, err := os.Lstat(filepath.Join(r.Dir, path))
	return err == nil
}

// IsLinkedWorktree reports whether git worktree add made the working tree.
func (r Repo) IsLinkedWorktree() bool {
	_, err := os.Stat(filepath.Join(r.GitDir, "commondir"))
	return err == nil
}

// IsMidOperation reports whether a merge, a rebase or the like has stopped halfway.
func (r Repo) IsMidOperation() bool {
	names := []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"}
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Stat(filepath.Join(r.GitDir, name))
		return err == nil
	})
}

// Nested returns the folders that git does not look into: submodules, checked out or not, and the other repositories
// and linked worktrees that are not ignored.
func (r Repo) Nested(ctx context.Context) ([]string, error) {
	entries, err := r.Index(ctx)
	if err != nil {
		return nil, err
	}
	return r.nestedBeside(ctx, entries)
}

func (r Repo) nestedBeside(ctx context.Context, entries []IndexEntry) ([]string, error) {
	untracked, err := r.List(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return nil, err
	}
	var nested []string
	for _, path := range untracked {
		if folder, isRepository := strings.CutSuffix(path, "/"); isRepository {
			nested = append(nested, folder)
		}
	}
	for _, entry := range entries {
		if entry.Mode != ModeSubmodule {
			continue
		}
		if info, err := os.Lstat(filepath.Join(r.Dir, entry.Path)); err == nil && info.IsDir() {
			nested = append(nested, entry.Path)
		}
	}
	slices.Sort(nested)
	return slices.Compact(nested), nil
}

// OpenNested opens the repository in a folder that [Repo.Nested] lists. For a submodule that is not checked out, it
// returns [ErrNoRepository].
func (r Repo) OpenNested(ctx context.Context, folder string) (Repo, error) {
	if !r.Has(filepath.Join(folder, ".git")) {
		return Repo{}, ErrNoRepository
	}
	dir := filepath.Join(r.Dir, folder)
	nested, err := discover(ctx, dir, nil)
	if err == nil && nested.Dir != dir {
		return Repo{}, ErrNoRepository
	}
	return nested, err
}

// SetIndexEntries puts objects in the index, and takes out the paths that have none.
func (r Repo) SetIndexEntries(ctx context.Context, objects map[string]Object) error {
	var removed, added []string
	for path, object := range objects {
		if object.ID == "" {
			removed = append(removed, path)
		} else {
			added = append(added, fmt.Sprintf("%s %s\t%s", object.Mode, object.ID, path))
		}
	}
	slices.Sort(added)
	if len(removed) > 0 {
		if _, err := r.Feed(ctx, JoinItems(removed), "update-index", "--force-remove", "-z", "--stdin"); err != nil {
			return err
		}
	}
	if len(added) == 0 {
		return nil
	}
	_, err := r.Feed(ctx, JoinItems(added), "update-index", "--add", "--replace", "-z", "--index-info")
	return err
}
