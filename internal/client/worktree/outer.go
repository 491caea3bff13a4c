package worktree

import (
	"context"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
)

// noteOuterRules finds the files that a rule from outside the project ignores, such as node_modules in the top
// .gitignore of a monorepo. A sandbox of one of its folders lacks that rule, and would have them applied.
func (t *Tree) noteOuterRules(ctx context.Context, locals map[changes.Path]local) error {
	// Git refuses to look behind a link, so it is asked about the link.
	asked := map[string][]changes.Path{}
	for projectPath, l := range locals {
		if l.repo.GitDir == t.repo.GitDir && !projectPath.Matches(t.spec.Include) {
			reachable := path.Join(t.prefix, string(t.folder.UpToLink(projectPath)))
			asked["./"+reachable] = append(asked["./"+reachable], projectPath)
		}
	}
	answer, err := t.repo.Feed(ctx, git.JoinItems(slices.Collect(maps.Keys(asked))), "check-ignore", "-vz", "--stdin")
	if failure, exited := errors.AsType[*git.Error](err); exited && failure.ExitCode == 1 {
		return nil // None is ignored.
	}
	if err != nil {
		return err
	}
	for match := range slices.Chunk(git.SplitItems(answer), 4) {
		ruleFile, rule, name := match[0], match[2], match[3]
		if strings.HasPrefix(rule, "!") || changes.Path(ruleFile).IsIn(changes.Path(t.prefix)) {
			continue
		}
		for _, projectPath := range asked[name] {
			l := locals[projectPath]
			l.ignoredFromOutside = true
			locals[projectPath] = l
		}
	}
	return nil
}

// prefixIn returns a folder's path within a repository.
func prefixIn(repo git.Repo, dir string) (string, error) {
	if repo.GitDir == "" {
		return ".", nil
	}
	return filepath.Rel(repo.Dir, dir)
}
