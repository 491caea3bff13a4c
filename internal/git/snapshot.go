package git

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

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
	if err := scratch.distrustConvertedFiles(ctx, entries); err != nil {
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

// distrustConvertedFiles has git read the files whose blobs may be older than their attributes, as one committed with
// CRLF and later marked as text is. Git otherwise finds such a file changed only once its time has, so a copy of the
// same working tree would give another snapshot.
func (r scratchRepo) distrustConvertedFiles(ctx context.Context, entries []IndexEntry) error {
	objects := map[string]Object{}
	for _, entry := range entries {
		if entry.Mode.IsFile() && entry.Stage == 0 && (!entry.SkipWorktree || r.Has(entry.Path)) {
			objects[entry.Path] = entry.Object
		}
	}
	attributes, err := r.Attributes(ctx, slices.Collect(maps.Keys(objects)), "text", "eol", "ident", "filter")
	if err != nil {
		return err
	}
	distrusted := map[string]Object{}
	inLFS := map[string]Object{}
	for path, has := range attributes {
		// With text=auto, git leaves the line ends of a file alone if its blob has CRLF.
		isAlwaysText := has["text"] == "set" || (has.Has("eol") && has["text"] == "unspecified")
		if has["filter"] == "lfs" {
			inLFS[path] = objects[path]
		} else if isAlwaysText || has.Has("ident") || has.Has("filter") {
			distrusted[path] = objects[path]
		}
	}
	// These are large, so those whose blobs are pointers already are spared.
	if err := r.dropPointers(ctx, inLFS); err != nil {
		return err
	}
	maps.Copy(distrusted, inLFS)
	return r.SetIndexEntries(ctx, distrusted)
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

// writeTree allows for the blobs that a partial clone lacks.
func (r scratchRepo) writeTree(ctx context.Context) (ID, error) {
	tree, err := r.Run(ctx, "write-tree", "--missing-ok")
	return ID(tree), err
}
