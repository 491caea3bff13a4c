package localfiles

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/respawn/respawn/internal/git"
)

// sourceKind is what a folder is to git.
type sourceKind int

const (
	plainFolder sourceKind = iota
	workingTree
	partOfWorkingTree
	// bareRepository is any repository whose files are not in the folder that was named.
	bareRepository
)

// source is where the files of an upload come from.
type source struct {
	kind sourceKind
	// dir has the files. For a bare repository it is a temporary folder.
	dir string
	// repo is the repository that dir is in, unless that is a plain folder.
	repo git.Repo
}

// openSource finds out what a folder is. What it has to write goes under tempDir.
func openSource(ctx context.Context, dir, tempDir string) (source, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return source{}, err
	}
	dir, err = filepath.EvalSymlinks(dir)
	if err != nil {
		return source{}, err
	}
	repo, err := git.Open(ctx, dir)
	switch {
	case err == nil && repo.Dir == dir:
		return source{kind: workingTree, dir: dir, repo: repo}, nil
	case err == nil:
		return source{kind: partOfWorkingTree, dir: dir, repo: repo}, nil
	case !errors.Is(err, git.ErrNoRepository) && hasGitEntry(dir):
		return source{}, fmt.Errorf("git cannot read %s: %w", dir, err)
	}
	gitDir, err := git.Repo{Dir: dir}.Run(ctx, "rev-parse", "--absolute-git-dir")
	if err == nil && (gitDir == dir || hasGitEntry(dir)) {
		return checkOut(ctx, gitDir, tempDir)
	}
	return source{kind: plainFolder, dir: dir}, nil
}

func hasGitEntry(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// checkOut gives a bare repository a working tree and an index under tempDir.
func checkOut(ctx context.Context, gitDir, tempDir string) (source, error) {
	dir := filepath.Join(tempDir, "checkout")
	if err := os.Mkdir(dir, 0o755); err != nil {
		return source{}, err
	}
	repo := git.Repo{Dir: dir, GitDir: gitDir}.With("GIT_INDEX_FILE=" + filepath.Join(tempDir, "index"))
	if repo.Resolve(ctx, "HEAD") != "" {
		reader, err := repo.ReadOnly(ctx, filepath.Join(tempDir, "checkout-scratch"))
		if err != nil {
			return source{}, err
		}
		if _, err := reader.Run(ctx, "read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"); err != nil {
			return source{}, fmt.Errorf("checking out %s: %w", gitDir, err)
		}
	}
	return source{kind: bareRepository, dir: dir, repo: repo}, nil
}

// newTempDir makes a folder whose path is absolute and has no link in it, as git's own paths are.
func newTempDir() (string, error) {
	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return "", err
	}
	parent, err = filepath.EvalSymlinks(parent)
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "respawn-upload-")
}
