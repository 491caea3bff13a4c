package worktree

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/respawn/respawn/internal/git"
)

// commandKeys matches the settings whose values are commands that git runs on files.
const commandKeys = `^(filter\..*\.(clean|smudge|process)|diff\..*\.(command|textconv)|merge\..*\.driver|` +
	`core\.fsmonitor)$`

// scriptsOf returns the files of a working tree that its settings have git run, such as a filter's own script.
func scriptsOf(ctx context.Context, repo git.Repo) []string {
	commands, _ := repo.Config(ctx, "--get-regexp", commandKeys) // It fails if there are none.
	var scripts []string
	endsWord := func(r rune) bool { return strings.ContainsRune(" \t\n\"';|&", r) }
	for word := range strings.FieldsFuncSeq(commands, endsWord) {
		if filepath.IsAbs(word) {
			word, _ = filepath.Rel(repo.Dir, word) // It cannot fail for two absolute paths.
		}
		if info, err := os.Lstat(filepath.Join(repo.Dir, word)); err == nil && !info.IsDir() && filepath.IsLocal(word) {
			scripts = append(scripts, filepath.Clean(word))
		}
	}
	return scripts
}

// hasUnstagedScript reports whether a tracked script differs from the index, as one that an apply has changed does.
func hasUnstagedScript(ctx context.Context, repo git.Repo, index map[string]git.IndexEntry) bool {
	for _, script := range scriptsOf(ctx, repo) {
		if entry, isTracked := index[script]; isTracked {
			if id, _ := repo.Run(ctx, "hash-object", "--no-filters", "--", script); git.ID(id) != entry.ID {
				return true
			}
		}
	}
	return false
}
