package localfiles

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Repository reads a folder as a tar, with its history and without what git ignores.
func Repository(ctx context.Context, dir string) (Upload, error) {
	if err := requireFolder("repo", dir); err != nil {
		return Upload{}, err
	}
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return Upload{}, unreadable("repo", err)
	}
	ignored, err := ignoredIn(ctx, dir)
	if err != nil {
		return Upload{}, unreadable("repo", err)
	}
	addIgnoredInNested(ctx, dir, ignored)

	var upload Upload
	if info, err := os.Lstat(filepath.Join(dir, ".git")); err == nil && !info.IsDir() {
		ignored[".git"] = true
		upload.Notices = []string{dir + " is a linked worktree or a submodule, so its files go without their history"}
	}
	archive := Archive("repo", dir, func(name string, _ bool) bool { return ignored[name] })
	upload.Reader = pipeFrom("repo", func(w io.Writer) error {
		defer archive.Close()
		return copyWithoutLogins(w, archive)
	})
	return upload, nil
}

// ignoredIn returns the set of paths under dir that git ignores.
func ignoredIn(ctx context.Context, dir string) (map[string]bool, error) {
	listing, err := listIgnored(ctx, dir)
	// A repository further up that ignores the whole folder lists it as "./".
	ignoredWhole := bytes.HasPrefix(listing, []byte("./\x00"))
	if (err != nil || ignoredWhole) && !hasGitEntry(dir) {
		// The folder is part of no repository. Git is given an empty one, so that .gitignore holds there too.
		emptyRepo, tempErr := os.MkdirTemp("", "respawn-")
		if tempErr != nil {
			return nil, tempErr
		}
		defer os.RemoveAll(emptyRepo)
		listing, err = listIgnoredWithNewRepository(ctx, dir, emptyRepo)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = errors.New(strings.TrimSpace(string(exit.Stderr)))
	}
	if err != nil {
		return nil, fmt.Errorf("git cannot say what it ignores in %s: %w", dir, err)
	}
	ignored := map[string]bool{}
	for name := range strings.SplitSeq(string(listing), "\x00") {
		ignored[strings.TrimSuffix(name, "/")] = true
	}
	return ignored, nil
}

// listIgnored returns git's list of what it ignores in dir, in which each path ends in a NUL.
func listIgnored(ctx context.Context, dir string, gitOptions ...string) ([]byte, error) {
	list := []string{"-C", dir, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"}
	return exec.CommandContext(ctx, "git", slices.Concat(gitOptions, list)...).Output()
}

// listIgnoredWithNewRepository makes a repository in gitDir, and lists dir as its work tree.
func listIgnoredWithNewRepository(ctx context.Context, dir, gitDir string) ([]byte, error) {
	if err := exec.CommandContext(ctx, "git", "init", "--quiet", "--bare", gitDir).Run(); err != nil {
		return nil, err
	}
	return listIgnored(ctx, dir, "--git-dir", gitDir, "--work-tree", ".")
}

// addIgnoredInNested adds what submodules and other repositories under dir ignore, since git lists nothing inside them.
func addIgnoredInNested(ctx context.Context, dir string, ignored map[string]bool) {
	// What stops this walk stops the archive too, which reports it.
	_ = filepath.WalkDir(dir, func(fullPath string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, _ := filepath.Rel(dir, fullPath) // It cannot fail, as the path is under dir.
		parent := path.Dir(name)
		isGit := entry.Name() == ".git"
		if isGit && parent != "." {
			// This fails for a stray .git that is not a repository, and then there is nothing to add.
			nested, _ := ignoredIn(ctx, filepath.Dir(fullPath))
			for nestedName := range nested {
				ignored[parent+"/"+nestedName] = true
			}
		}
		if entry.IsDir() && (ignored[name] || isGit) {
			return fs.SkipDir
		}
		return nil
	})
}
