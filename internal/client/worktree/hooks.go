package worktree

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
)

// hookManagers are the files from which the usual tools take what a git command runs.
var hookManagers = []string{
	"**/.husky", "**/.githooks", ".pre-commit-config.yaml", "{,.}lefthook*.{yml,yaml,toml,json}", ".lefthook",
	".{respawn,openhands}/pre-commit.sh",
	"**/HEAD", // It may make its folder a bare repository, whose settings git obeys when it is run there.
}

// hooksAmong returns those of some paths that a git command in this folder may run, or be configured by.
func (t *Tree) hooksAmong(ctx context.Context, paths []changes.Path) []changes.Path {
	var inUse []changes.Path
	for _, file := range t.filesThatGitRuns(ctx) {
		if path, isInside := t.within(file); isInside {
			inUse = append(inUse, path)
		}
	}
	return slices.DeleteFunc(paths, func(path changes.Path) bool {
		return !path.Matches(hookManagers) && !slices.ContainsFunc(inUse, path.IsIn)
	})
}

// filesThatGitRuns returns the folder of hooks, what they link to, and the settings and their scripts. It serves only a
// notice, so it passes over what cannot be read.
func (t *Tree) filesThatGitRuns(ctx context.Context) []string {
	if t.repo.GitDir == "" {
		return nil
	}
	hooksDir, _ := t.repo.Path(ctx, "hooks")
	hooks, _ := os.ReadDir(hooksDir)
	candidates := []string{hooksDir}
	for _, hook := range hooks {
		candidates = append(candidates, filepath.Join(hooksDir, hook.Name()))
	}
	settings, _ := t.repo.Config(ctx, "--list", "--show-origin", "--name-only", "-z")
	for _, item := range git.SplitItems(settings) {
		if file, isOrigin := strings.CutPrefix(item, "file:"); isOrigin {
			candidates = append(candidates, file)
		}
	}

	files := []string{hooksDir}
	for _, script := range scriptsOf(ctx, t.repo) {
		files = append(files, filepath.Join(t.repo.Dir, script))
	}
	for _, candidate := range slices.Compact(candidates) {
		if target, err := filepath.EvalSymlinks(candidate); err == nil {
			files = append(files, target)
		}
	}
	return files
}
