package githooks

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/git"
)

// These paths are in the repository's own folder.
const (
	forwardersDir = "respawn/hooks"
	// ConfigFile sets core.hooksPath to the forwarders. The repository's config includes it at its end, so the
	// project's own setting stays as it is, and a tool such as husky that writes that again does not undo respawn's.
	ConfigFile = "respawn/hooks.config"
)

// includeKey has a condition that always holds. It gives the setting a section of its own, which git adds at the end.
const includeKey = "includeIf.gitdir:/.path"

// findOwnHook sets $hook to the project's hook of the same name. It asks git each time, since the setting may change.
const findOwnHook = `dir=$(git rev-parse --git-common-dir)/hooks
while IFS= read -r path; do
	case $path in '' | */` + forwardersDir + `) ;; *) dir=$path ;; esac
done <<END
$(git config --path --get-all core.hooksPath)
END
hook=$dir/${0##*/}
`

const (
	forwarder          = hookHeader + findOwnHook + `if [ -x "$hook" ]; then exec "$hook" "$@"; fi` + "\n"
	preCommitForwarder = hookHeader + findOwnHook + `if [ -x "$hook" ]; then "$hook" "$@" || exit; fi` + "\n" + runScript
)

// alwaysForwarded are hooks that run even if the project adds them in the middle of a turn. Others are forwarded once
// they exist: the mere presence of some changes what git does, and git-lfs does not install its own over another.
var alwaysForwarded = []string{"prepare-commit-msg", "commit-msg", "pre-merge-commit", "pre-rebase"}

// configuredPaths lists the values of core.hooksPath. The last one counts.
func configuredPaths(ctx context.Context, repo git.Repo) []string {
	values, _ := repo.Config(ctx, "-z", "--path", "--get-all", "core.hooksPath") // It fails if there is none.
	return git.SplitItems(values)
}

// projectsPath returns the value that would count without respawn's.
func projectsPath(paths []string) (path string, isSet bool) {
	for _, path := range slices.Backward(paths) {
		if !strings.HasSuffix(path, "/"+forwardersDir) {
			return path, true
		}
	}
	return "", false
}

func writeForwarders(repo git.Repo, ownDir string) error {
	if !filepath.IsAbs(ownDir) {
		ownDir = filepath.Join(repo.Dir, ownDir)
	}
	hooks := map[string]string{}
	for _, name := range alwaysForwarded {
		hooks[name] = forwarder
	}
	entries, _ := os.ReadDir(ownDir) // The folder may not be there yet.
	for _, entry := range entries {
		if !entry.IsDir() && !strings.Contains(entry.Name(), ".") { // No hook has a dot in its name.
			hooks[entry.Name()] = forwarder
		}
	}
	hooks["pre-commit"] = preCommitForwarder
	for name, content := range hooks {
		if err := WriteFile(filepath.Join(repo.GitDir, forwardersDir, name), content, 0o755); err != nil {
			return err
		}
	}
	return nil
}

// startForwarding takes the values that core.hooksPath has so far.
func startForwarding(ctx context.Context, repo git.Repo, paths []string) error {
	// The path is absolute, so that it holds in linked worktrees too.
	dir := filepath.Join(repo.GitDir, forwardersDir)
	if len(paths) > 0 && paths[len(paths)-1] == dir {
		return nil
	}
	config := "[core]\n\thooksPath = " + git.ConfigValue(dir) + "\n"
	if err := WriteFile(filepath.Join(repo.GitDir, ConfigFile), config, 0o644); err != nil {
		return err
	}
	_, _ = repo.Config(ctx, "--local", "--unset-all", includeKey, "^"+ConfigFile+"$") // It fails if there is none.
	_, err := repo.Config(ctx, "--local", "--add", includeKey, ConfigFile)
	return err
}

// stopForwarding relies on the fact that git passes over an included file that is missing.
func stopForwarding(repo git.Repo) error {
	return ignoreMissing(os.Remove(filepath.Join(repo.GitDir, ConfigFile)))
}
