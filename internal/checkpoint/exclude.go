package checkpoint

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// namesGitDir matches a pattern that has .git as a whole name, or as one of the choices in braces.
var namesGitDir = regexp.MustCompile(`(^|[/{,])\.git($|[/},])`)

// Excludes reports whether the patterns of checkpoint.exclude match a path of the workspace. It tries each both from
// the workspace and from the project folder, since people write both.
//
// A pattern reaches a .git, or anything in one, only if it names that: one such as **/build/** is meant for the
// project's files, and would take a branch with it.
func Excludes(patterns []string, path string) bool {
	if path == "project" {
		return false
	}
	inProject := strings.TrimPrefix(path, "project/")
	belongsToGit := strings.Contains(path, "/.git/") || strings.HasSuffix(path, "/.git")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		if belongsToGit && !namesGitDir.MatchString(pattern) {
			return false
		}
		pattern = strings.TrimPrefix(pattern, "/workspace/")
		pattern = strings.TrimPrefix(pattern, "./")
		pattern = strings.Trim(pattern, "/")
		return doublestar.MatchUnvalidated(pattern, path) || doublestar.MatchUnvalidated(pattern, inProject)
	})
}

// ExcludesProjectPath reports whether the patterns match a path of the project folder, or a folder above it.
func ExcludesProjectPath(patterns []string, name string) bool {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		if Excludes(patterns, "project/"+name) {
			return true
		}
	}
	return false
}
