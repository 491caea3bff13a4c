package worktree

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
)

// contents compares and converts the versions of one path, as the user's git would see them.
type contents struct {
	local
	blobs changes.Blobs
	// filtered has the ids that [contents.storedIDs] has found.
	filtered map[changes.Sum][]git.ID
}

func newContents(l local, blobs changes.Blobs) contents {
	return contents{local: l, blobs: blobs, filtered: map[changes.Sum][]git.ID{}}
}

// asGitSees gives a file the mode of the base, where the user's file system is said not to keep modes or links.
func (c contents) asGitSees(file, base changes.Version) changes.Version {
	switch {
	case !file.Mode.IsFile():
	case c.lacksLinks && base.Mode == git.ModeSymlink, c.lacksModes && base.Mode.IsFile():
		file.Mode = base.Mode
	case c.lacksModes:
		file.Mode = git.ModeFile
	}
	return file
}

// isCommitted reports whether a version, or the lack of one, is what the user's HEAD has. It serves only a notice, so
// an error counts as no.
func (c contents) isCommitted(version changes.Version) bool {
	if c.repo.GitDir == "" || !version.Exists() || c.committed == "" {
		return c.repo.GitDir != "" && !version.Exists() && c.committed == ""
	}
	plain, _ := c.withLF(version.Sum)
	return c.committed.IsBlobOf(c.blobs.File(version.Sum)) || c.committed.IsBlobOf(c.blobs.File(plain))
}

// same reports whether two versions have the same content, or differ only by line ends or a filter.
func (c contents) same(ctx context.Context, a, b changes.Version) (bool, error) {
	if !a.Mode.IsFile() || !b.Mode.IsFile() {
		return a == b, nil
	}
	if a.Sum == b.Sum {
		return true, nil
	}
	if c.isFiltered {
		idsOfB := c.storedIDs(ctx, b.Sum)
		return slices.ContainsFunc(c.storedIDs(ctx, a.Sum), func(id git.ID) bool { return slices.Contains(idsOfB, id) }), nil
	}
	plainA, err := c.withLF(a.Sum)
	if err != nil {
		return false, err
	}
	plainB, err := c.withLF(b.Sum)
	return plainA == plainB, err
}

// storedIDs returns the blobs that a content may stand for: itself, as in a clone made without the filter, and what the
// filter makes of it. A filter that fails only makes two versions count as different.
func (c contents) storedIDs(ctx context.Context, sum changes.Sum) []git.ID {
	if ids, ok := c.filtered[sum]; ok {
		return ids
	}
	// Git LFS keeps a copy of all that it cleans, which must not go into the user's .git.
	lfsStorage := "lfs.storage=" + c.blobs.Scratch()
	var ids []git.ID
	for _, conversion := range []string{"--no-filters", "--path=" + c.name} {
		if id, err := c.repo.Run(ctx, "-c", lfsStorage, "hash-object", conversion, "--", c.blobs.File(sum)); err == nil {
			ids = append(ids, git.ID(id))
		}
	}
	c.filtered[sum] = ids
	return ids
}

var (
	crlf = []byte("\r\n")
	lf   = []byte("\n")
)

// readText returns a content whose line ends git converts, or nil for any other.
func (c contents) readText(sum changes.Sum) ([]byte, error) {
	if !c.convertsLineEnds {
		return nil, nil
	}
	file, err := os.Open(c.blobs.File(sum))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const inspected = 8000 // This is how far git looks for a NUL.
	buffered := bufio.NewReaderSize(file, inspected)
	if start, _ := buffered.Peek(inspected); bytes.Contains(start, []byte{0}) {
		return nil, nil
	}
	return io.ReadAll(buffered)
}

func (c contents) withLF(sum changes.Sum) (changes.Sum, error) {
	text, err := c.readText(sum)
	if err != nil || !bytes.Contains(text, crlf) {
		return sum, err
	}
	return c.blobs.Add(bytes.NewReader(bytes.ReplaceAll(text, crlf, lf)))
}

// withLineEndsOf gives a content the line ends of the one that it replaces.
func (c contents) withLineEndsOf(sum, replaced changes.Sum) (changes.Sum, error) {
	model, err := c.readText(replaced)
	if err != nil || !bytes.Contains(model, lf) {
		return sum, err
	}
	if !bytes.Contains(model, crlf) {
		return c.withLF(sum)
	}
	text, err := c.readText(sum)
	if err != nil || text == nil || bytes.Contains(text, crlf) {
		return sum, err
	}
	return c.blobs.Add(bytes.NewReader(bytes.ReplaceAll(text, lf, crlf)))
}

// mergeLines merges three regular files. A base that does not exist counts as empty.
func (c contents) mergeLines(
	ctx context.Context, base, source, target changes.Version, labels [3]string,
) (changes.Sum, git.Merge, error) {
	var files []string
	for _, version := range []changes.Version{target, base, source} {
		if !version.Exists() {
			files = append(files, os.DevNull)
			continue
		}
		plain, err := c.withLF(version.Sum)
		if err != nil {
			return "", 0, err
		}
		files = append(files, c.blobs.File(plain))
	}
	var merged strings.Builder
	outcome, err := git.Repo{Dir: c.blobs.Scratch()}.MergeFiles(ctx, &merged, files[0], files[1], files[2],
		"-L", labels[0], "-L", labels[1], "-L", labels[2])
	if err != nil {
		return "", 0, err
	}
	sum, err := c.blobs.Add(strings.NewReader(merged.String()))
	return sum, outcome, err
}

// hasMarkers reports whether a file has a conflict that an apply has marked. It looks no further than a very long line.
func (c contents) hasMarkers(version changes.Version) bool {
	file, err := os.Open(c.blobs.File(version.Sum))
	if err != nil {
		return false
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		if lines.Text() == ">>>>>>> "+outOfSandbox.source {
			return true
		}
	}
	return false
}

// fetchSparse returns the version that a sparse checkout would have, if it had the file.
func (c contents) fetchSparse(ctx context.Context) (changes.Version, error) {
	var content bytes.Buffer
	cmd := c.repo.Command(ctx, "cat-file", "blob", string(c.sparse.ID))
	cmd.Stdout = &content
	if err := git.Wait(cmd); err != nil {
		return changes.Version{}, err
	}
	sum, err := c.blobs.Add(&content)
	return changes.Version{Mode: c.sparse.Mode, Sum: sum}, err
}
