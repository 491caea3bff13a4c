package ignored

import (
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// rule is a line of a .gitignore, as a glob over the paths in its folder.
type rule struct {
	glob                   string
	takesBack, foldersOnly bool
}

// plainBraces keeps a glob from reading braces as alternatives, which git does not have.
var plainBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `{`, `\{`)

func parseRule(line string) (r rule) {
	if !strings.HasSuffix(line, `\ `) {
		line = strings.TrimRight(line, " ")
	}
	line, r.takesBack = strings.CutPrefix(line, "!")
	line, r.foldersOnly = strings.CutSuffix(line, "/")
	switch {
	case !strings.Contains(line, "/"): // a name, at any depth
		line = "**/" + line
	case strings.HasSuffix(line, "/**"): // what is in a folder, and not the folder
		line += "/*"
	}
	r.glob = plainBraces.Replace(strings.TrimPrefix(line, "/"))
	return r
}

func (r rule) matches(path string, isFolder bool) bool {
	return (isFolder || !r.foldersOnly) && doublestar.MatchUnvalidated(r.glob, path)
}
