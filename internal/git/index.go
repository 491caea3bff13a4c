package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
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

// Snapshot stores the working tree as a tree, as git add --all would have it, and leaves the index alone. It also sees
// the edits that the index's flags hide. Nested repositories stay as the index has them.
func (r Repo) Snapshot(ctx context.Context) (ID, error) {
	scratch, remove, err := r.withScratchIndex()
	if err != nil {
		return "", err
	}
	defer remove()
	if err := r.copyIndexTo(ctx, scratch); err != nil {
		return "", err
	}
	entries, err := scratch.Index(ctx)
	if err != nil {
		return "", err
	}
	if err := scratch.revealHiddenFiles(ctx, entries); err != nil {
		return "", err
	}
	nested, err := scratch.nestedBeside(ctx, entries)
	if err != nil {
		return "", err
	}

	// With a sparse checkout's patterns in force, git would refuse new files outside them.
	add := []string{"-c", "core.sparseCheckout=false", "add", "--all", "--", "."}
	for _, folder := range nested {
		add = append(add, excluding(folder, entries))
	}
	if _, err := scratch.Run(ctx, add...); err != nil {
		return "", err
	}
	if err := scratch.resolveSubmodules(ctx, entries); err != nil {
		return "", err
	}
	return scratch.writeTree(ctx)
}

// excluding returns the pathspec that keeps git add from a nested folder. Git refuses one that spells out an ignored
// folder, which a submodule may be in, so a submodule's is a pattern with each byte escaped.
func excluding(folder string, entries []IndexEntry) string {
	if !slices.ContainsFunc(entries, func(entry IndexEntry) bool { return entry.Path == folder }) {
		return ":(exclude,literal)" + folder
	}
	var pattern []byte
	for _, b := range []byte(folder) {
		if b != '/' {
			pattern = append(pattern, '\\')
		}
		pattern = append(pattern, b)
	}
	return ":(exclude)" + string(pattern)
}

// scratchRepo is a repository with an index of its own.
type scratchRepo struct {
	Repo
	indexFile string
}

// withScratchIndex returns the repository with an empty index, and what removes that.
func (r Repo) withScratchIndex() (_ scratchRepo, remove func(), _ error) {
	dir, err := os.MkdirTemp("", "respawn-index-")
	if err != nil {
		return scratchRepo{}, nil, err
	}
	indexFile := filepath.Join(dir, "index")
	remove = func() { _ = os.RemoveAll(dir) }
	return scratchRepo{Repo: r.With("GIT_INDEX_FILE=" + indexFile), indexFile: indexFile}, remove, nil
}

// copyIndexTo keeps the index's time, by which git knows which files may have changed just as it was written.
func (r Repo) copyIndexTo(ctx context.Context, scratch scratchRepo) error {
	source, err := r.Path(ctx, "index")
	if err != nil {
		return err
	}
	info, err := os.Stat(source)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	content, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	if err := os.WriteFile(scratch.indexFile, content, 0o600); err != nil {
		return err
	}
	return os.Chtimes(scratch.indexFile, info.ModTime(), info.ModTime())
}

// revealHiddenFiles clears the flags of entries by adding them anew. One that a sparse checkout lacks keeps its flag.
func (r scratchRepo) revealHiddenFiles(ctx context.Context, entries []IndexEntry) error {
	hidden := map[string]Object{}
	for _, entry := range entries {
		if (entry.SkipWorktree && r.Has(entry.Path)) || (entry.AssumeUnchanged && !entry.SkipWorktree) {
			hidden[entry.Path] = entry.Object
		}
	}
	return r.SetIndexEntries(ctx, hidden)
}

// resolveSubmodules takes our side of a conflict over a submodule, since an index with a conflict makes no tree.
func (r scratchRepo) resolveSubmodules(ctx context.Context, entries []IndexEntry) error {
	const ourStage = 2
	resolved := map[string]Object{}
	for _, entry := range entries {
		_, seen := resolved[entry.Path]
		if entry.Mode == ModeSubmodule && entry.Stage != 0 && (!seen || entry.Stage == ourStage) {
			resolved[entry.Path] = entry.Object
		}
	}
	return r.SetIndexEntries(ctx, resolved)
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

// writeTree allows for the blobs that a partial clone lacks.
func (r scratchRepo) writeTree(ctx context.Context) (ID, error) {
	tree, err := r.Run(ctx, "write-tree", "--missing-ok")
	return ID(tree), err
}
