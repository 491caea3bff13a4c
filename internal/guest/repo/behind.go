package repo

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/internal/guestapi"
)

// describeUnbundled finds the work that a bundle of HEAD and the uncommitted changes does not have.
func describeUnbundled(ctx context.Context, repo git.Repo) (guestapi.WorkHeader, error) {
	var changed []changes.Path
	err := eachNested(ctx, repo, func(folder string, nested git.Repo) error {
		if nested.IsLinkedWorktree() {
			return nil // Its branch is one of the outer repository's, and the worker names its files.
		}
		hasWork, err := hasWork(ctx, nested)
		if hasWork {
			changed = append(changed, changes.Path(folder))
		}
		return err
	})
	if err != nil {
		return guestapi.WorkHeader{}, err
	}

	unseen, err := plainSubmodules(ctx, repo)
	if err != nil {
		return guestapi.WorkHeader{}, err
	}

	header := guestapi.WorkHeader{Partial: len(changed)+len(unseen) > 0}
	if len(unseen) > 0 {
		header.Notices = append(header.Notices, "these submodules are plain files in the sandbox, so any changes in them "+
			"stay behind, and respawn apply brings those: "+changes.Name(unseen))
	}
	if len(changed) > 0 {
		header.Notices = append(header.Notices, "the changes in these submodules or inner repositories stay behind, "+
			"and respawn apply brings their files: "+changes.Name(changed))
	}
	if repo.Resolve(ctx, "refs/stash") != "" {
		header.Notices = append(header.Notices, "what is in the sandbox's git stash stays behind")
	}
	header.Branches, err = otherBranches(ctx, repo)
	return header, err
}

// plainSubmodules returns those that have files and no repository, as one that a sync has added does.
func plainSubmodules(ctx context.Context, repo git.Repo) ([]changes.Path, error) {
	folders, err := repo.Nested(ctx)
	var plain []changes.Path
	for _, folder := range folders {
		entries, _ := os.ReadDir(filepath.Join(repo.Dir, folder)) // One that cannot be read counts as empty.
		if len(entries) > 0 && !repo.Has(filepath.Join(folder, ".git")) {
			plain = append(plain, changes.Path(folder))
		}
	}
	return plain, err
}

// hasWork compares a repository with its base. One with no base has none if a remote has all that it holds.
func hasWork(ctx context.Context, repo git.Repo) (bool, error) {
	head := repo.Resolve(ctx, "HEAD")
	files, err := repo.Snapshot(ctx)
	if err != nil {
		return false, err
	}
	if base := baseOf(ctx, repo); base.isKnown() {
		return head != base.head || files != base.files, nil
	}
	if files != repo.Resolve(ctx, "HEAD^{tree}") {
		return true, nil
	}
	unpushed, err := repo.Run(ctx, "rev-list", "--max-count=1", "HEAD", "--not", "--remotes")
	return unpushed != "", err
}

// otherBranches returns the tips of the branches that have commits which neither HEAD nor a remote has.
func otherBranches(ctx context.Context, repo git.Repo) (map[string]git.ID, error) {
	unmerged, err := repo.Run(ctx,
		"rev-list", "--ignore-missing", "--branches", "--not", "--remotes", "--glob="+git.LeftRefs, "HEAD")
	if err != nil {
		return nil, err
	}
	isUnmerged := map[string]bool{}
	for id := range strings.FieldsSeq(unmerged) {
		isUnmerged[id] = true
	}
	refs, err := repo.Run(ctx, "for-each-ref", "--format=%(objectname) %(refname:strip=2)", "refs/heads")
	branches := map[string]git.ID{}
	for line := range strings.SplitSeq(refs, "\n") {
		if tip, name, _ := strings.Cut(line, " "); isUnmerged[tip] {
			branches[name] = git.ID(tip)
		}
	}
	return branches, err
}
