// Package ignored says which files git ignores, from the files alone.
package ignored

import (
	"bufio"
	"io"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/index"
)

// A sandbox wrote what is read here. Past these limits, no file counts as ignored.
const (
	maxRuleBytes  = 256 << 10
	maxIndexBytes = 32 << 20
	// compressedIndex starts an index whose names share prefixes, so that its size does not bound theirs.
	compressedIndex = "DIRC\x00\x00\x00\x04"
)

// Files is what git ignores in one tree of folders.
type Files struct {
	// ignores and excludes have, by folder, the rules of its .gitignore and of its repository.
	ignores, excludes map[string][]rule
	tracked           map[entry]bool

	ruleBytes, indexBytes int64
	// unsure: a file that decides was too large, or could not be understood.
	unsure bool
}

type entry struct{ repository, name string }

// New returns a set that is empty until it has read a tree.
func New() *Files {
	return &Files{ignores: map[string][]rule{}, excludes: map[string][]rule{}, tracked: map[entry]bool{}}
}

// Read takes each regular file of the tree, in any order, and reads those that decide.
func (f *Files) Read(name string, size int64, content io.Reader) error {
	name = "/" + name
	if folder, ok := strings.CutSuffix(name, "/.gitignore"); ok {
		return f.readRules(f.ignores, folder, size, content)
	}
	if folder, ok := strings.CutSuffix(name, "/.git/info/exclude"); ok {
		return f.readRules(f.excludes, folder, size, content)
	}
	if folder, ok := strings.CutSuffix(name, "/.git/index"); ok {
		f.readIndex(folder, size, bufio.NewReader(content))
	}
	return nil
}

func (f *Files) readRules(into map[string][]rule, folder string, size int64, content io.Reader) error {
	if f.ruleBytes += size; f.ruleBytes > maxRuleBytes {
		f.unsure = true
		return nil
	}
	text, err := io.ReadAll(content)
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		if line = strings.TrimRight(line, "\r\n"); line != "" && line[0] != '#' {
			into[folder] = append(into[folder], parseRule(line))
		}
	}
	return err
}

func (f *Files) readIndex(repository string, size int64, content *bufio.Reader) {
	var staged index.Index
	start, _ := content.Peek(len(compressedIndex)) // the decoder refuses a short one
	if f.indexBytes += size; f.indexBytes > maxIndexBytes || string(start) == compressedIndex || index.NewDecoder(content).Decode(&staged) != nil {
		f.unsure = true
		return
	}
	for _, file := range staged.Entries {
		f.tracked[entry{repository, file.Name}] = true
	}
}

// Has reports whether git ignores a file. As in git, a tracked file is never ignored, and no rule
// takes back what is in an ignored folder.
func (f *Files) Has(name string) bool {
	name = "/" + name
	var folders []string
	for i, c := range []byte(name) {
		if c == '/' {
			folders = append(folders, name[:i])
		}
	}
	if f.unsure || slices.ContainsFunc(folders, func(folder string) bool { return f.tracked[entry{folder, name[len(folder)+1:]}] }) {
		return false
	}
	for i := 1; i < len(folders); i++ {
		if f.ruledOut(folders[:i], folders[i], true) {
			return true
		}
	}
	return f.ruledOut(folders, name, false)
}

// ruledOut follows the last rule to match a path, in the nearest of its folders that has one.
func (f *Files) ruledOut(folders []string, path string, isFolder bool) bool {
	for _, folder := range slices.Backward(folders) {
		for _, rules := range [][]rule{f.ignores[folder], f.excludes[folder]} {
			for _, r := range slices.Backward(rules) {
				if r.matches(path[len(folder)+1:], isFolder) {
					return !r.takesBack
				}
			}
		}
	}
	return false
}
