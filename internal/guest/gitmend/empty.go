package gitmend

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/respawn/respawn/internal/git"
)

// git renames a new file into place without waiting for the disk, so after a crash of the machine the newest objects,
// refs and index may be empty. What they held is lost, but the files of the working tree are not touched.

// damagedRepo is a repository that may have such files.
type damagedRepo struct {
	git.Repo
	// lostObjects has the objects that were empty.
	lostObjects map[git.ID]bool
}

// mendEmptyFiles takes a repository's folder ahead of those of its worktrees, which share its objects.
func mendEmptyFiles(ctx context.Context, gitDirs []string) error {
	lostObjects := map[git.ID]bool{}
	var failures []error
	for _, gitDir := range gitDirs {
		// No command here reads the working tree, so the repository's own folder stands in for it.
		repo := damagedRepo{Repo: git.Repo{Dir: gitDir, GitDir: gitDir}, lostObjects: lostObjects}
		failures = append(failures, repo.mend(ctx))
	}
	return errors.Join(failures...)
}

func (r damagedRepo) mend(ctx context.Context) error {
	if err := r.removeEmptyObjects(); err != nil {
		return err
	}
	if err := r.mendRefs(ctx); err != nil {
		return err
	}
	return r.mendIndex(ctx)
}

// removeEmptyObjects lets git write those objects again, which it does not do while their files exist.
func (r damagedRepo) removeEmptyObjects() error {
	objects := filepath.Join(r.GitDir, "objects")
	for _, folder := range entriesOf(objects) {
		for _, path := range filesIn(filepath.Join(objects, folder.Name())) {
			id := git.ID(folder.Name() + filepath.Base(path))
			if !id.IsValid() || !isEmpty(path) {
				continue
			}
			if err := os.Remove(path); err != nil {
				return err
			}
			r.lostObjects[id] = true
		}
	}
	return nil
}

// mendIndex makes the index anew from HEAD if it is empty or names a lost object. Staged changes become unstaged.
func (r damagedRepo) mendIndex(ctx context.Context) error {
	index := filepath.Join(r.GitDir, "index")
	if !isEmpty(index) && !r.indexHasLostObject(ctx) {
		return nil
	}
	if err := os.Remove(index); err != nil {
		return err
	}
	if r.Resolve(ctx, "HEAD") == "" {
		return nil
	}
	_, err := r.Run(ctx, "read-tree", "HEAD")
	return err
}

func (r damagedRepo) indexHasLostObject(ctx context.Context) bool {
	if len(r.lostObjects) == 0 {
		return false
	}
	entries, _ := r.Index(ctx) // An index that cannot be listed is left as it is.
	return slices.ContainsFunc(entries, func(entry git.IndexEntry) bool { return r.lostObjects[entry.ID] })
}

func isEmpty(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() == 0
}
