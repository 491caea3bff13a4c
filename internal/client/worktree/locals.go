package worktree

import (
	"context"
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
)

// local is what the user's git says of a path. In a folder that is in no repository, it is the zero value.
type local struct {
	// repo is the innermost repository that has the path, and name the path within that.
	repo git.Repo
	name string
	// convertsLineEnds says that git takes CRLF for LF, and wantsCRLF that an attribute asks for CRLF on every machine.
	convertsLineEnds, wantsCRLF bool
	// isFiltered says that git changes the content in some other way before it stores it.
	isFiltered bool
	// lacksModes and lacksLinks say that core.fileMode and core.symlinks are off.
	lacksModes, lacksLinks bool
	// committed is the file's blob in HEAD.
	committed git.ID
	// sparse is the index's entry for a file that a sparse checkout leaves out.
	sparse git.Object
	// inAbsentSubmodule says that the path is in a submodule that is not checked out.
	inAbsentSubmodule bool
	// inGitDir says that the path is among git's own files, in a folder with another name than .git.
	inGitDir bool
	// ignoredFromOutside says that a rule ignores the file which is no part of the project.
	ignoredFromOutside bool
}

// isLeftOut reports whether the file may be absent for another reason than that the user has deleted it.
func (l local) isLeftOut() bool {
	return l.sparse.ID != "" || l.inAbsentSubmodule || l.ignoredFromOutside
}

// askGit looks every file up, with a few commands for each repository.
func (t *Tree) askGit(ctx context.Context, files []api.ComparedFile) (map[changes.Path]local, error) {
	locals := map[changes.Path]local{}
	if t.repo.GitDir == "" {
		return locals, nil
	}
	paths := map[string]changes.Path{}
	for _, file := range files {
		if file.Path.IsWritable() {
			paths[path.Join(t.prefix, string(file.Path))] = file.Path
		}
	}
	if err := describeIn(ctx, t.repo, paths, locals); err != nil || t.isRepository() {
		return locals, err
	}
	return locals, t.noteOuterRules(ctx, locals)
}

// describeIn adds the paths of one repository, which are given by their names in it, and of those inside it.
func describeIn(
	ctx context.Context, repo git.Repo, paths map[string]changes.Path, locals map[changes.Path]local,
) error {
	if len(paths) == 0 {
		return nil
	}
	index, err := repo.Index(ctx)
	if err != nil {
		return err
	}
	entries := map[string]git.IndexEntry{}
	for _, entry := range index {
		entries[entry.Path] = entry
	}
	gitDirs, err := gitDirsIn(ctx, repo)
	if err != nil {
		return err
	}

	var own []string
	bySubmodule := map[string]map[string]changes.Path{}
	for name, projectPath := range paths {
		if submodule := submoduleAbove(name, entries); submodule != "" {
			if bySubmodule[submodule] == nil {
				bySubmodule[submodule] = map[string]changes.Path{}
			}
			bySubmodule[submodule][strings.TrimPrefix(name, submodule+"/")] = projectPath
		} else {
			own = append(own, name)
		}
	}
	conversions, err := conversionsOf(ctx, repo, entries, own)
	if err != nil {
		return err
	}
	committed, err := repo.Differences(ctx, "", repo.Resolve(ctx, "HEAD"))
	if err != nil {
		return err
	}
	for name, described := range conversions {
		described.committed = committed[name].To.ID
		if entry := entries[name]; entry.SkipWorktree && !repo.Has(name) {
			described.sparse = entry.Object
		}
		described.inGitDir = slices.ContainsFunc(gitDirs, changes.Path(name).IsIn)
		locals[paths[name]] = described
	}
	for submodule, inside := range bySubmodule {
		if err := describeSubmodule(ctx, repo, submodule, inside, locals); err != nil {
			return err
		}
	}
	return nil
}

func describeSubmodule(
	ctx context.Context, outer git.Repo, folder string, paths map[string]changes.Path, locals map[changes.Path]local,
) error {
	submodule, err := outer.OpenNested(ctx, folder)
	if err == nil {
		return describeIn(ctx, submodule, paths, locals)
	}
	if !errors.Is(err, git.ErrNoRepository) {
		return err
	}
	for name, projectPath := range paths {
		locals[projectPath] = local{inAbsentSubmodule: !outer.Has(path.Join(folder, name))}
	}
	return nil
}

func submoduleAbove(name string, entries map[string]git.IndexEntry) string {
	for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
		if entries[folder].Mode == git.ModeSubmodule {
			return folder
		}
	}
	return ""
}

// gitDirsIn returns the folders of git's own files, as seen from the top of the working tree.
func gitDirsIn(ctx context.Context, repo git.Repo) ([]changes.Path, error) {
	common, err := repo.CommonDir(ctx)
	if err != nil {
		return nil, err
	}
	var dirs []changes.Path
	for _, dir := range []string{repo.GitDir, common} {
		relative, err := filepath.Rel(repo.Dir, dir)
		if err != nil {
			return nil, err
		}
		dirs = append(dirs, changes.Path(relative))
	}
	return dirs, nil
}
