package project

import (
	"strings"

	"github.com/respawn/respawn/internal/checkpoint/changes"
)

// IsInLFS reports whether a repository's .gitattributes give a path to Git LFS.
func (l *Listing) IsInLFS(path changes.Path) bool {
	parent := l.nearestFolder(path)
	return parent.repository != nil && parent.lfsRules.match(path, false)
}

// parseLFSRules reads the lines of a .gitattributes that are about a filter. One that names another, or none, takes
// back what an earlier one gave to LFS.
func parseLFSRules(text string) []rule {
	var rules []rule
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) == 0 || strings.HasPrefix(line, "#") {
			continue
		}
		for _, attribute := range fields[1:] {
			if name, _, _ := strings.Cut(strings.TrimLeft(attribute, "-!"), "="); name == "filter" {
				// This is how git lfs track writes a space.
				r := parseRule(strings.ReplaceAll(fields[0], "[[:space:]]", `\ `))
				r.negated = attribute != "filter=lfs"
				rules = append(rules, r)
			}
		}
	}
	return rules
}
