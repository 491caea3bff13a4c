package repo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/respawn/respawn/internal/git"
)

// This file has the filters that stand in for the user's own; see [git.LFSClean]. Git runs a filter at the top of the
// working tree.

var pointerPattern = regexp.MustCompile(regexp.QuoteMeta(git.PointerStart) + `(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\n`)

// pointedTo returns the SHA-256 of the object that a file points to, or "" if it is no pointer.
func pointedTo(file *bufio.Reader) string {
	start, err := file.Peek(git.MaxPointerBytes)
	match := pointerPattern.FindSubmatch(start)
	if err == nil || match == nil || !strings.HasPrefix(string(start), git.PointerStart) {
		return ""
	}
	return string(match[1])
}

// filtersCommonDir runs git only for a layout other than the usual one, since a filter is started for every file.
func filtersCommonDir(ctx context.Context) (string, error) {
	if info, err := os.Stat(".git"); err == nil && info.IsDir() {
		return ".git", nil
	}
	return git.Repo{Dir: "."}.CommonDir(ctx)
}

func lfsStoreIn(gitDir string) git.LFSStore { return git.LFSStore(filepath.Join(gitDir, "lfs")) }

// LFSClean stores a file as an object of Git LFS, and writes its pointer.
func LFSClean(ctx context.Context, w io.Writer, r io.Reader) error {
	file := bufio.NewReader(r)
	if _, err := file.Peek(1); errors.Is(err, io.EOF) || pointedTo(file) != "" {
		_, err := io.Copy(w, file)
		return err
	}
	gitDir, err := filtersCommonDir(ctx)
	if err != nil {
		return err
	}
	sum, size, err := lfsStoreIn(gitDir).Add(file)
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, git.LFSPointer(sum, size))
	return err
}

// LFSSmudge writes the object that a file points to or, if the sandbox lacks that, the file itself.
func LFSSmudge(ctx context.Context, w io.Writer, r io.Reader) error {
	file := bufio.NewReader(r)
	if sum := pointedTo(file); sum != "" {
		gitDir, err := filtersCommonDir(ctx)
		if err != nil {
			return err
		}
		if err := copyFile(w, lfsStoreIn(gitDir).Path(sum)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	_, err := io.Copy(w, file)
	return err
}

// RecordedClean writes what the user's filter made of a file or, if that never saw it, the file itself.
func RecordedClean(ctx context.Context, w io.Writer, r io.Reader) error {
	gitDir, err := filtersCommonDir(ctx)
	if err != nil {
		return err
	}
	recorded := filepath.Join(gitDir, git.RecordedDir)
	spooled, sum, _, err := git.Spool(recorded, r)
	defer os.Remove(spooled)
	if err != nil {
		return err
	}
	if err := copyFile(w, filepath.Join(recorded, sum)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return copyFile(w, spooled)
}

func copyFile(w io.Writer, name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

// lfsObjectsIn returns the objects of Git LFS that the sandbox has, and that the blobs of some revisions point to.
func lfsObjectsIn(ctx context.Context, repo git.Repo, revisions string) ([]string, error) {
	store, err := repo.LFSStore(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(string(store)); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	small, err := repo.Feed(ctx, revisions,
		"rev-list", "--objects", "--no-object-names", fmt.Sprint("--filter=blob:limit=", git.MaxPointerBytes), "--stdin")
	if err != nil {
		return nil, err
	}
	contents, err := repo.Feed(ctx, small, "cat-file", "--batch")
	var sums []string
	for _, match := range pointerPattern.FindAllStringSubmatch(contents, -1) {
		if _, err := os.Stat(store.Path(match[1])); err == nil {
			sums = append(sums, match[1])
		}
	}
	return sums, err
}
