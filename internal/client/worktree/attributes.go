package worktree

import (
	"context"
	"slices"

	"github.com/respawn/respawn/internal/git"
)

// conversionsOf says how git converts each of some files of a repository.
func conversionsOf(
	ctx context.Context, repo git.Repo, index map[string]git.IndexEntry, names []string,
) (map[string]local, error) {
	if len(names) == 0 {
		return nil, nil
	}
	attributes, err := repo.Attributes(ctx, names, "text", "eol", "filter", "ident", "working-tree-encoding")
	if err != nil {
		return nil, err
	}
	staged, err := repo.Attributes(ctx, names, "--cached", "filter")
	if err != nil {
		return nil, err
	}
	autoCRLF := repo.Setting(ctx, "--type=bool-or-str", "core.autocrlf")
	convertsByDefault := slices.Contains([]string{"true", "input"}, autoCRLF)
	lacksModes := repo.Setting(ctx, "--type=bool", "core.fileMode") == "false"
	lacksLinks := repo.Setting(ctx, "--type=bool", "core.symlinks") == "false"
	scriptsAreUsers := !hasUnstagedScript(ctx, repo, index)

	locals := map[string]local{}
	for _, name := range names {
		has := attributes[name]
		isText := has["text"] != "unset" && (has.Has("text") || has.Has("eol") || convertsByDefault)
		isConverted := has.Has("filter") || has.Has("ident") || has.Has("working-tree-encoding")
		// What an earlier apply has brought must not be run, or choose what is, until the user has staged it.
		isUsersFilter := scriptsAreUsers && has["filter"] == staged[name]["filter"]
		locals[name] = local{
			repo:             repo,
			name:             name,
			convertsLineEnds: isText,
			wantsCRLF:        has["eol"] == "crlf",
			isFiltered:       isConverted && isUsersFilter,
			lacksModes:       lacksModes,
			lacksLinks:       lacksLinks,
		}
	}
	return locals, nil
}
