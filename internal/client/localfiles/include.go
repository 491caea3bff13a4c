package localfiles

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// includes are a spec's include patterns. They remember which of them have matched a path.
type includes struct {
	patterns []string
	matched  map[string]bool
}

func newIncludes(patterns []string) includes {
	cleaned := make([]string, len(patterns))
	for i, pattern := range patterns {
		cleaned[i] = path.Clean(pattern) // People write ./.env and config/, as they do in a shell.
	}
	return includes{patterns: cleaned, matched: map[string]bool{}}
}

// match reports whether any pattern matches a path.
func (in includes) match(name string) bool {
	found := false
	for _, pattern := range in.patterns {
		if doublestar.MatchUnvalidated(pattern, name) {
			in.matched[pattern] = true
			found = true
		}
	}
	return found
}

// unmatched returns the patterns that have matched nothing so far.
func (in includes) unmatched() []string {
	return slices.DeleteFunc(slices.Clone(in.patterns), func(pattern string) bool { return in.matched[pattern] })
}

// reachInto reports whether any pattern could match something under a folder.
func (in includes) reachInto(folder string) bool {
	return slices.ContainsFunc(in.patterns, func(pattern string) bool { return reachesInto(pattern, folder) })
}

func reachesInto(pattern, folder string) bool {
	parts := strings.Split(pattern, "/")
	for i, name := range strings.Split(folder, "/") {
		// A part that is not valid alone was cut out of braces, as in {a/b,c}, and says nothing about the folder.
		if strings.Contains(parts[i], "**") || !doublestar.ValidatePattern(parts[i]) {
			return true
		}
		if i == len(parts)-1 || !doublestar.MatchUnvalidated(parts[i], name) {
			return false
		}
	}
	return true
}
