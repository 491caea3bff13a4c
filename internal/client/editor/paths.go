package editor

import (
	"regexp"
	"strings"

	"github.com/respawn/respawn/sandbox"
)

// folder is the folder that the editor has open, which stands for the sandbox's project folder.
type folder string

// toSandbox rewrites the editor's paths in a text as the sandbox's.
func (f folder) toSandbox(text string) string {
	return replacePath(text, string(f), sandbox.ProjectDir)
}

// toEditor rewrites the sandbox's paths in a text as the editor's.
func (f folder) toEditor(text string) string { return replacePath(text, sandbox.ProjectDir, string(f)) }

// These match what may stand on either side of a path that is not just a part of a longer name.
const (
	beforePath = `(^|[^\w./-]|//)`
	afterPath  = `($|[^\w-])`
)

// replacePath replaces one folder with another in a text. It does nothing if either is "" or "/".
func replacePath(text, from, to string) string {
	if len(from) < 2 || len(to) < 2 {
		return text
	}
	from = strings.TrimSuffix(from, "/")
	to = strings.TrimSuffix(to, "/")
	pattern := regexp.MustCompile(beforePath + regexp.QuoteMeta(from) + afterPath)
	escaped := strings.ReplaceAll(to, "$", "$$")
	return pattern.ReplaceAllString(text, "${1}"+escaped+"${2}")
}
