package project

import (
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// rule is a line of a .gitignore, as a glob over the paths in its folder.
type rule struct {
	glob string
	// negated says that the rule takes back what an earlier one ignored.
	negated     bool
	foldersOnly bool
	// anyDepth says that the glob is for the last name of a path.
	anyDepth bool
}

// plainBraces keeps a glob from reading braces as alternatives, which git does not have.
var plainBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `{`, `\{`)

// parseRules reads a .gitignore, which may have been saved on Windows.
func parseRules(text string) []rule {
	var rules []rule
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimRight(line, "\r\n")
		if line != "" && !strings.HasPrefix(line, "#") {
			rules = append(rules, parseRule(line))
		}
	}
	return rules
}

func parseRule(line string) rule {
	if !strings.HasSuffix(line, `\ `) {
		line = strings.TrimRight(line, " ")
	}
	var r rule
	line, r.negated = strings.CutPrefix(line, "!")
	line, r.foldersOnly = strings.CutSuffix(line, "/")
	switch {
	case !strings.Contains(line, "/"):
		r.anyDepth = true
	case strings.HasSuffix(line, "/**"): // This matches what is in a folder, and not the folder itself.
		line += "/*"
	}
	r.glob = plainBraces.Replace(strings.TrimPrefix(line, "/"))
	return r
}

func (r rule) matches(path string, isFolder bool) bool {
	if r.anyDepth {
		path = path[strings.LastIndexByte(path, '/')+1:]
	}
	return (isFolder || !r.foldersOnly) && doublestar.MatchUnvalidated(r.glob, path)
}
