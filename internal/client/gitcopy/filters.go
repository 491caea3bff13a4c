package gitcopy

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/git"
)

// filteredFile is a file of the snapshot, and the blob that its filter made of it.
type filteredFile struct {
	path string
	blob git.ID
}

// replaceFilters names the guest in place of each filter in use. With no filter, git would take every such file for
// changed, and commit it raw.
func (c *copier) replaceFilters(ctx context.Context) error {
	byFilter, err := c.filteredFiles(ctx)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(byFilter)) {
		prefix := "filter." + name + "."
		switch {
		case name == "lfs":
			c.newConfig.add(prefix+"clean", git.LFSClean)
			c.newConfig.add(prefix+"smudge", git.LFSSmudge)
			c.omitted.OlderLFSFiles = true
		case c.userConfig.get(prefix+"clean").value != "" || c.userConfig.get(prefix+"process").value != "":
			c.newConfig.add(prefix+"clean", git.RecordedClean)
			c.omitted.Filters = append(c.omitted.Filters, name)
			if err := c.recordCleaned(ctx, byFilter[name]); err != nil {
				return err
			}
		}
	}
	return nil
}

// filteredFiles returns the snapshot's files by the names of their filters.
func (c *copier) filteredFiles(ctx context.Context) (map[string][]filteredFile, error) {
	lines, err := c.source.List(ctx, "ls-tree", "-r", "-z", string(c.snapshot))
	if err != nil {
		return nil, err
	}
	var paths []string
	blobs := map[string]git.ID{}
	for _, line := range lines {
		description, path, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(description); len(fields) == 3 && git.Mode(fields[0]).IsFile() {
			paths = append(paths, path)
			blobs[path] = git.ID(fields[2])
		}
	}
	// Asking about a file that a sparse checkout lacks could take a .gitattributes that a partial clone lacks.
	paths = slices.DeleteFunc(paths, func(path string) bool { return !c.IsUploaded(path) })

	attributes, err := c.source.Attributes(ctx, paths, "filter")
	if err != nil {
		return nil, err
	}
	byFilter := map[string][]filteredFile{}
	for _, path := range paths {
		if has := attributes[path]; has.Has("filter") {
			byFilter[has["filter"]] = append(byFilter[has["filter"]], filteredFile{path: path, blob: blobs[path]})
		}
	}
	return byFilter, nil
}

// recordCleaned stores each file's blob where [git.RecordedClean] looks for it.
func (c *copier) recordCleaned(ctx context.Context, files []filteredFile) error {
	if err := os.MkdirAll(filepath.Join(c.GitDir, git.RecordedDir), 0o755); err != nil {
		return err
	}
	blobs := make([]git.ID, len(files))
	for i, file := range files {
		blobs[i] = file.blob
	}
	reader, writer := io.Pipe()
	defer reader.Close()
	cat := c.source.Command(ctx, "cat-file", "--batch=%(objectsize)")
	cat.Stdin = strings.NewReader(oneEachLine(blobs))
	cat.Stdout = writer
	go func() { _ = writer.CloseWithError(git.Wait(cat)) }()

	batch := bufio.NewReader(reader)
	for _, file := range files {
		name, err := sha256OfFile(filepath.Join(c.Repo.Dir, file.path))
		if err != nil {
			return err
		}
		if err := saveNextBlob(batch, filepath.Join(c.GitDir, git.RecordedDir, name)); err != nil {
			return fmt.Errorf("%s: %w", file.path, err)
		}
	}
	return nil
}

// saveNextBlob reads a line with a size, that many bytes, and a line break.
func saveNextBlob(batch *bufio.Reader, path string) error {
	var size int64
	if _, err := fmt.Fscanln(batch, &size); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, copyErr := io.CopyN(file, batch, size)
	_, discardErr := batch.Discard(1)
	return errors.Join(copyErr, discardErr, file.Close())
}

func sha256OfFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}
