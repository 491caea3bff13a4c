package pull

import (
	"context"
	"maps"
	"slices"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
)

// describeBranches names the sandbox's other branches whose commits the user lacks.
func describeBranches(ctx context.Context, repo git.Repo, tips map[string]git.ID) []string {
	var lacking []changes.Path
	for _, name := range slices.Sorted(maps.Keys(tips)) {
		if !repo.HasCommit(ctx, tips[name]) {
			lacking = append(lacking, changes.Path(name))
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	return []string{"these other branches stay behind; to pull one, switch to it in the sandbox: " + changes.Name(lacking)}
}

// describeUnfiltered names the files of the new commits that a filter of the user's should have cleaned, which matters
// for one that encrypts. If git cannot say, there is no notice.
func describeUnfiltered(ctx context.Context, repo git.Repo, tip string, have []string) []string {
	args := []string{"log", "--no-show-signature", "--format=", "--name-only", "--no-renames", "--diff-filter=d", "-z"}
	names, _ := repo.List(ctx, slices.Concat(args, []string{tip, "--not"}, have, []string{"--"})...)
	attributes, _ := repo.Attributes(ctx, names, "filter")
	var unfiltered []changes.Path
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		if has := attributes[name]; has.Has("filter") && has["filter"] != "lfs" {
			unfiltered = append(unfiltered, changes.Path(name))
		}
	}
	if len(unfiltered) == 0 {
		return nil
	}
	return []string{"the sandbox lacks your git filter for these files, so the branch has them unfiltered; " +
		"to commit them yourself, use respawn apply: " + changes.Name(unfiltered)}
}

// describeUnrelated is for a pull that was run in the wrong repository.
func describeUnrelated(ctx context.Context, repo git.Repo, tip string) []string {
	if common, _ := repo.Run(ctx, "merge-base", "HEAD", tip); common != "" || repo.Resolve(ctx, "HEAD") == "" {
		return nil
	}
	return []string{"the branch shares no history with what is checked out here; is this the right repository?"}
}
