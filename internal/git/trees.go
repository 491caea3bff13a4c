package git

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Difference is what two trees have at a path.
type Difference struct{ From, To Object }

// TreeOf returns the tree of a commit, or a tree itself. For "" it returns the empty tree.
func (r Repo) TreeOf(ctx context.Context, id ID) (ID, error) {
	args := []string{"rev-parse", "--verify", string(id) + "^{tree}"}
	if id == "" {
		args = []string{"mktree"}
	}
	tree, err := r.Run(ctx, args...)
	return ID(tree), err
}

// Differences compares two trees or commits, by path. Either may be "", which has no files.
func (r Repo) Differences(ctx context.Context, from, to ID) (map[string]Difference, error) {
	fromTree, fromErr := r.TreeOf(ctx, from)
	toTree, toErr := r.TreeOf(ctx, to)
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, err
	}
	items, err := r.List(ctx,
		"diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", string(fromTree), string(toTree))
	if err != nil {
		return nil, err
	}
	differences := map[string]Difference{}
	for i := 0; i+1 < len(items); i += 2 {
		fields := strings.Fields(strings.TrimPrefix(items[i], ":"))
		if len(fields) != 5 {
			return nil, fmt.Errorf("git diff-tree printed %q", items[i])
		}
		differences[items[i+1]] = Difference{From: objectOf(fields[0], fields[2]), To: objectOf(fields[1], fields[3])}
	}
	return differences, nil
}

func objectOf(mode, id string) Object {
	if mode == "000000" {
		return Object{}
	}
	return Object{Mode: Mode(mode), ID: ID(id)}
}

// EditTree stores a tree that is another's, or a commit's, with other objects at some paths.
func (r Repo) EditTree(ctx context.Context, from ID, objects map[string]Object) (ID, error) {
	tree, err := r.TreeOf(ctx, from)
	if err != nil || len(objects) == 0 {
		return tree, err
	}
	scratch, remove, err := r.withScratchIndex()
	if err != nil {
		return "", err
	}
	defer remove()
	if _, err := scratch.Run(ctx, "-c", "core.sparseCheckout=false", "read-tree", string(tree)); err != nil {
		return "", err
	}
	if err := scratch.SetIndexEntries(ctx, objects); err != nil {
		return "", err
	}
	return scratch.writeTree(ctx)
}

// Merge is how a merge of lines went.
type Merge int

// The outcomes of a merge.
const (
	Merged     Merge = iota
	Conflicted       // The result has conflict markers.
	NotText          // There is no result.
)

// MergeFiles writes the file ours with the lines that changed between base and theirs. It reads no attributes, so it
// runs no merge driver. It needs no repository.
func (r Repo) MergeFiles(
	ctx context.Context, w io.Writer, ours, base, theirs string, options ...string,
) (Merge, error) {
	args := append([]string{"merge-file", "--stdout"}, options...)
	cmd := r.Command(ctx, append(args, "--", ours, base, theirs)...)
	cmd.Stdout = w
	err := Wait(cmd)
	failure, exited := errors.AsType[*Error](err)
	const mostConflicts = 127 // The exit code counts them.
	switch {
	case exited && failure.ExitCode > 0 && failure.ExitCode <= mostConflicts:
		return Conflicted, nil
	case exited && strings.Contains(failure.Stderr, "Cannot merge binary files"):
		return NotText, nil
	}
	return Merged, err
}

// MergeObjects stores the merge of three regular files. If that has a conflict, or they are not all text, ok is false.
func (r Repo) MergeObjects(
	ctx context.Context, ours, base, theirs Object, options ...string,
) (merged Object, ok bool, _ error) {
	if !ours.Mode.IsFile() || !base.Mode.IsFile() || !theirs.Mode.IsFile() {
		return Object{}, false, nil
	}
	dir, err := os.MkdirTemp("", "respawn-merge-")
	if err != nil {
		return Object{}, false, err
	}
	defer os.RemoveAll(dir)
	file := func(object Object) string { return filepath.Join(dir, string(object.ID)) }
	for _, object := range []Object{ours, base, theirs} {
		if err := r.saveBlob(ctx, object.ID, file(object)); err != nil {
			return Object{}, false, err
		}
	}

	var text strings.Builder
	outcome, err := r.MergeFiles(ctx, &text, file(ours), file(base), file(theirs), options...)
	if err != nil || outcome != Merged {
		return Object{}, false, err
	}
	id, err := r.Feed(ctx, text.String(), "hash-object", "-w", "--no-filters", "--stdin")
	return Object{Mode: MergeModes(ours.Mode, base.Mode, theirs.Mode), ID: ID(id)}, true, err
}

// MergeModes returns the mode of the side that changed it, and ours if both did.
func MergeModes(ours, base, theirs Mode) Mode {
	if ours == base {
		return theirs
	}
	return ours
}

func (r Repo) saveBlob(ctx context.Context, id ID, name string) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	cmd := r.Command(ctx, "cat-file", "blob", string(id))
	cmd.Stdout = file
	runErr := Wait(cmd)
	return errors.Join(runErr, file.Close())
}

// IsBlobOf reports whether the id is that of a file's content. A file that cannot be read has none.
func (id ID) IsBlobOf(name string) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return false
	}
	hasher := NewBlobHash(info.Size(), len(id) == 2*sha256.Size)
	_, err = io.Copy(hasher, file)
	return err == nil && hex.EncodeToString(hasher.Sum(nil)) == string(id)
}

// NewBlobHash returns a hash that gives a blob's id once its content has been written to it.
func NewBlobHash(size int64, usesSHA256 bool) hash.Hash {
	hasher := sha1.New()
	if usesSHA256 {
		hasher = sha256.New()
	}
	fmt.Fprintf(hasher, "blob %d\x00", size)
	return hasher
}

// Pack writes a pack of what some revisions reach. They are a line each, with ^ ahead of those to leave out.
func (r Repo) Pack(ctx context.Context, w io.Writer, revisions string) error {
	cmd := r.Command(ctx, "pack-objects", "--quiet", "--revs", "--stdout", "--delta-base-offset")
	cmd.Stdin = strings.NewReader(revisions)
	cmd.Stdout = w
	return Wait(cmd)
}
