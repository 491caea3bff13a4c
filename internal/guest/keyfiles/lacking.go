package keyfiles

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// maxLacking is how many files [Lacking] names.
const maxLacking = 5

var (
	// complaint matches a line in which a program says that it did not find something.
	complaint = regexp.MustCompile(
		`(?im)^.*(ENOENT|no such file|not found|not exist|missing|could not|cannot|can't|couldn't|unable to|failed to).*$`)
	pathLike = regexp.MustCompile(`[\pL\pN_@.+/-]+`)
)

// Lacking returns the files and folders of a project that an install's output complains of, and that the install was
// not given.
func Lacking(project *os.Root, output string, given []string) []string {
	var lacking []string
	for _, line := range complaint.FindAllString(output, -1) {
		for _, word := range pathLike.FindAllString(line, -1) {
			name := nameInProject(word)
			if name == "" || slices.Contains(lacking, name) || isAmongOrAbove(name, given) {
				continue
			}
			if _, err := project.Lstat(name); err == nil {
				lacking = append(lacking, name)
			}
		}
	}
	return lacking[:min(len(lacking), maxLacking)]
}

// nameInProject returns "" for a word that cannot be a path in the project.
func nameInProject(word string) string {
	if _, inProject, found := strings.Cut(word, "/project/"); found && path.IsAbs(word) {
		word = inProject
	}
	name := path.Clean(strings.TrimRight(word, "."))
	if name == "." || !fs.ValidPath(name) || strings.Contains("/"+name+"/", "/.git/") {
		return ""
	}
	return name
}

func isAmongOrAbove(name string, files []string) bool {
	return slices.ContainsFunc(files, func(file string) bool { return strings.HasPrefix(file+"/", name+"/") })
}
