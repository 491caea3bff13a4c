package gitmend

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/internal/guest/keyfiles"
)

// These limits keep a search short in a workspace of any size.
const (
	maxSearchedFolders  = 2000
	maxEntriesPerFolder = 500
)

// findGitDirs lists the folders that have a HEAD and an index of their own. A bare repository is not among them,
// since it may be a tracked fixture of the project's tests.
func findGitDirs(ctx context.Context, order Order) []string {
	tops := []string{order.Project}
	if order.Search != "" {
		tops = append(tops, searchWorkingTrees(order.Search)...)
	}
	var gitDirs []string
	visited := map[string]bool{}
	// The list grows as it is walked, until it has every submodule.
	for i := 0; i < len(tops); i++ {
		top := tops[i]
		if visited[top] {
			continue
		}
		visited[top] = true
		gitDirs = append(gitDirs, gitDirsUnder(filepath.Join(top, ".git"))...)
		tops = append(tops, submoduleFolders(ctx, top)...)
	}
	return gitDirs
}

// searchWorkingTrees looks at the shallowest folders first, since that is where repositories are made.
func searchWorkingTrees(root string) []string {
	var tops []string
	folders := []string{root}
	for i := 0; i < len(folders); i++ {
		if exists(filepath.Join(folders[i], ".git")) {
			tops = append(tops, folders[i])
		}
		if len(folders) < maxSearchedFolders {
			folders = append(folders, searchableFolders(folders[i])...)
		}
	}
	return tops
}

func searchableFolders(dir string) []string {
	handle, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer handle.Close()
	entries, _ := handle.ReadDir(maxEntriesPerFolder) // What cannot be read is not searched.
	var folders []string
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != ".git" && !slices.Contains(keyfiles.PackageFolders, entry.Name()) {
			folders = append(folders, filepath.Join(dir, entry.Name()))
		}
	}
	return folders
}

// submoduleFolders lists the folders that a working tree's .gitmodules names, and that no link leads to.
func submoduleFolders(ctx context.Context, top string) []string {
	if !exists(filepath.Join(top, ".gitmodules")) {
		return nil
	}
	top, err := filepath.EvalSymlinks(top)
	if err != nil {
		return nil
	}
	// A file that git cannot read names no submodule.
	settings, _ := git.Repo{Dir: top}.List(ctx, "config", "-z", "--file=.gitmodules", "--get-regexp", `\.path$`)
	var folders []string
	for _, setting := range settings {
		_, path, _ := strings.Cut(setting, "\n")
		folder := filepath.Join(top, path)
		if resolved, err := filepath.EvalSymlinks(folder); err == nil && resolved == folder && filepath.IsLocal(path) {
			folders = append(folders, folder)
		}
	}
	return folders
}

// gitDirsUnder lists a repository's folder with those of its submodules and worktrees. It also takes a folder above
// those, since the name of a submodule may have slashes in it.
func gitDirsUnder(dir string) []string {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return nil
	}
	if exists(filepath.Join(dir, "HEAD")) {
		worktrees := gitDirsUnder(filepath.Join(dir, "worktrees"))
		submodules := gitDirsUnder(filepath.Join(dir, "modules"))
		return slices.Concat([]string{dir}, worktrees, submodules)
	}
	var gitDirs []string
	for _, entry := range entriesOf(dir) {
		if entry.IsDir() {
			gitDirs = append(gitDirs, gitDirsUnder(filepath.Join(dir, entry.Name()))...)
		}
	}
	return gitDirs
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// entriesOf returns nothing for a link, or for a folder that is missing or cannot be read.
func entriesOf(dir string) []fs.DirEntry {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return nil
	}
	entries, _ := os.ReadDir(dir)
	return entries
}

// filesIn lists the regular files that are directly in a folder.
func filesIn(dir string) []string {
	var files []string
	for _, entry := range entriesOf(dir) {
		if entry.Type().IsRegular() {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	return files
}

// filesUnder lists the regular files at any depth of a folder.
func filesUnder(dir string) []string {
	var files []string
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error { // The visitor returns no error.
		if err == nil && entry.Type().IsRegular() {
			files = append(files, path)
		}
		return nil
	})
	return files
}
