package pull

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/respawn/respawn/internal/git"
)

// fetchLFSObjects brings the contents that the sandbox's commits only point to, and that no server has yet.
func fetchLFSObjects(ctx context.Context, repo git.Repo, from Sandbox, sums []string) error {
	if len(sums) == 0 {
		return nil
	}
	store, err := repo.LFSStore(ctx)
	if err != nil {
		return err
	}
	for _, sum := range sums {
		if !git.IsLFSSum(sum) {
			return fmt.Errorf("the sandbox named the LFS object %.80q", sum)
		}
		if _, err := os.Stat(store.Path(sum)); err == nil {
			continue
		}
		if err := fetchLFSObject(store, from, sum); err != nil {
			return fmt.Errorf("fetch the LFS object %s: %w", sum, err)
		}
	}
	return nil
}

// fetchLFSObject can store only an object that is what its name says, whatever the sandbox sends.
func fetchLFSObject(store git.LFSStore, from Sandbox, sum string) error {
	archive, err := from.OpenFile(git.LFSStore(".git/lfs").Path(sum))
	if err != nil {
		return err
	}
	defer archive.Close()
	content := tar.NewReader(archive)
	if _, err := content.Next(); err != nil {
		return err
	}
	stored, _, err := store.Add(content)
	if err == nil && stored != sum {
		return errors.New("the sandbox has damaged it")
	}
	return err
}
