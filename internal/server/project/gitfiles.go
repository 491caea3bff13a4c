package project

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/sandbox"
)

// maxPointerSize is the most that a file can have which only names something else: a ref, or a .git file.
const maxPointerSize = 4096

// gitFiles has the files that say what git makes of a project, by their paths in it.
type gitFiles struct {
	contents map[changes.Path][]byte
	hooks    map[changes.Path]changes.Sum
	// paths has the keys of both, sorted. It is set once all files are known.
	paths []changes.Path
}

func newGitFiles() *gitFiles {
	return &gitFiles{contents: map[changes.Path][]byte{}, hooks: map[changes.Path]changes.Sum{}}
}

// isReadByGit reports whether a file's content may be needed. A submodule's name can be any path, so within
// .git/modules this goes by the ends of names, and takes some files too many.
func isReadByGit(name string, size int64) bool {
	base := path.Base(name)
	_, inner, inGitDir := strings.Cut("/"+name, "/.git/")
	if !inGitDir {
		return base == ".gitignore" || base == ".gitattributes" || (base == ".git" && size <= maxPointerSize)
	}
	switch top, _, _ := strings.Cut(inner, "/"); top {
	case "objects", "logs", "lfs", "worktrees":
		return false
	}
	if base == "HEAD" || base == "commondir" || strings.Contains("/"+inner, "/refs/") && size <= maxPointerSize {
		return size <= maxPointerSize
	}
	return base == "index" || base == "packed-refs" || base == "config" ||
		strings.HasPrefix(base, "sharedindex.") || strings.HasSuffix(inner, "info/exclude")
}

// noteHook remembers a file if it may be a hook.
func (g *gitFiles) noteHook(name string, sum changes.Sum) {
	_, inner, inGitDir := strings.Cut("/"+name, "/.git/")
	if inGitDir && strings.Contains("/"+inner, "/hooks/") && !strings.HasSuffix(name, ".sample") {
		g.hooks[changes.Path(strings.Clone(name))] = sum
	}
}

func (g *gitFiles) sortPaths() {
	g.paths = slices.AppendSeq(slices.Collect(maps.Keys(g.contents)), maps.Keys(g.hooks))
	slices.Sort(g.paths)
	g.paths = slices.Compact(g.paths)
}

// under returns the paths in a folder, at any depth.
func (g *gitFiles) under(folder changes.Path) []changes.Path {
	first, _ := slices.BinarySearch(g.paths, folder+"/")
	end, _ := slices.BinarySearch(g.paths, folder+"0") // "0" is the character after the slash.
	return g.paths[first:end]
}

func (g *gitFiles) has(path changes.Path) bool {
	_, found := g.contents[path]
	return found
}

// gitDirOf returns the folder that has the HEAD and the index of a repository whose top is at a folder, or "" if it is
// the top of none. isWorktree says that it is a linked worktree instead.
func (g *gitFiles) gitDirOf(folder changes.Path) (gitDir changes.Path, isWorktree bool) {
	dotGit := join(folder, ".git")
	if g.has(join(dotGit, "HEAD")) {
		return dotGit, false
	}
	target, isPointer := strings.CutPrefix(string(g.contents[dotGit]), "gitdir: ")
	if !isPointer {
		return "", false
	}
	target = strings.TrimRight(target, "\r\n")
	if !path.IsAbs(target) {
		target = path.Join(sandbox.ProjectDir, string(folder), target)
	}
	target = path.Clean(target)

	// A submodule may be named worktrees/NAME too, but only a worktree's folder has a commondir.
	inner, inProject := strings.CutPrefix(target, sandbox.ProjectDir+"/")
	gitDir = changes.Path(inner)
	if inProject && g.has(join(gitDir, "HEAD")) && !g.has(join(gitDir, "commondir")) {
		return gitDir, false
	}
	return "", path.Base(path.Dir(target)) == "worktrees"
}
