package worktree

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// userHeads returns what is checked out in each of the sandbox's repositories that the folder has too.
func (t *Tree) userHeads(
	ctx context.Context, theirs []api.Repository, blobs changes.Blobs,
) ([]guestapi.UserHead, error) {
	var heads []guestapi.UserHead
	for _, their := range theirs {
		repo, err := t.repositoryAt(ctx, their.Path)
		if errors.Is(err, git.ErrNoRepository) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if repo.IsMidOperation() {
			return nil, sandbox.CodeConflict.Errorf(
				"nothing was changed: %s is in the middle of a git merge or rebase; finish it, or abort it", repo.Dir)
		}
		head := guestapi.UserHead{Path: their.Path, Commit: repo.Resolve(ctx, "HEAD"), Branch: repo.Branch(ctx)}
		if head.Commit != "" && head.Commit != their.UserHead {
			if err := checkNotBehind(ctx, repo, head.Commit, their.UserHead); err != nil {
				return nil, err
			}
			if head.Pack, err = packCommits(ctx, repo, head.Commit, their, blobs); err != nil {
				return nil, err
			}
			if head.LeftOut, err = changedAndLeftOut(ctx, repo, head.Commit, their.UserHead); err != nil {
				return nil, err
			}
		}
		heads = append(heads, head)
	}
	return heads, nil
}

func (t *Tree) repositoryAt(ctx context.Context, path changes.Path) (git.Repo, error) {
	switch {
	case path == "" && t.isRepository():
		return t.repo, nil
	case path.IsWritable() && t.folder.HasFolder(path):
		return git.Repo{Dir: t.Dir}.OpenNested(ctx, string(path))
	}
	return git.Repo{}, git.ErrNoRepository
}

// checkNotBehind refuses a working tree that never had the sandbox's commit, since a sync from it would take that
// commit's changes back. One that had it and went elsewhere, by an amend, a rebase or a switch, did so on purpose.
func checkNotBehind(ctx context.Context, repo git.Repo, head, needed git.ID) error {
	if !needed.IsValid() || repo.IsAncestor(ctx, needed, head) {
		return nil
	}
	visited, _ := repo.Run(ctx, "rev-list", "--walk-reflogs", "HEAD") // With no reflog, it has been nowhere.
	if slices.Contains(strings.Fields(visited), string(needed)) {
		return nil
	}
	return sandbox.CodeConflict.Errorf("nothing was changed: the sandbox has commit %.10s, which what is checked out "+
		"in %s lacks; pull or merge that first", needed, repo.Dir)
}

// changedAndLeftOut returns the files that differ between two commits, and that a sparse checkout lacks.
func changedAndLeftOut(ctx context.Context, repo git.Repo, head, earlier git.ID) ([]changes.Path, error) {
	if !repo.HasCommit(ctx, earlier) {
		earlier = ""
	}
	differences, differencesErr := repo.Differences(ctx, earlier, head)
	index, indexErr := repo.Index(ctx)
	var leftOut []changes.Path
	for _, entry := range index {
		if _, isChanged := differences[entry.Path]; isChanged && entry.SkipWorktree && !repo.Has(entry.Path) {
			leftOut = append(leftOut, changes.Path(entry.Path))
		}
	}
	return leftOut, errors.Join(differencesErr, indexErr)
}

// packCommits stores a pack of a commit's history, less what the sandbox has.
func packCommits(
	ctx context.Context, repo git.Repo, head git.ID, their api.Repository, blobs changes.Blobs,
) (changes.Sum, error) {
	revisions := string(head) + "\n"
	for _, id := range []git.ID{their.UserHead, their.Head} {
		if repo.HasCommit(ctx, id) {
			revisions += "^" + string(id) + "\n"
		}
	}
	pack, writer := io.Pipe()
	defer pack.Close()
	go func() { _ = writer.CloseWithError(repo.Pack(ctx, writer, revisions)) }()
	return blobs.Add(pack)
}
