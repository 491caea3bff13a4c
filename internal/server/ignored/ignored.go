// Package ignored says which files of a tree git ignores, from their contents alone and without
// running git. It is part of the server, which leaves such files out of a diff.
package ignored

import (
	"bufio"
	"io"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/index"
)

// A sandbox wrote what is read here, so its size is limited. Past these limits, no file counts as ignored.
const (
	maxRuleBytes  = 256 << 10
	maxIndexBytes = 32 << 20
)

// compressedIndexHeader starts an index whose names share prefixes. Such an index is not read, since
// its size does not bound theirs.
const compressedIndexHeader = "DIRC\x00\x00\x00\x04"

// Files is what git ignores in one tree of folders. Within it, a path starts with a slash, and the
// top folder is "".
type Files struct {
	// ignores has the rules of each folder's .gitignore.
	ignores map[string][]rule
	// excludes has the rules of each repository's .git/info/exclude, by the repository's folder.
	excludes map[string][]rule
	tracked  map[trackedFile]bool

	ruleBytes  int64
	indexBytes int64
	// incomplete says that a file of rules or an index was too large, or could not be understood.
	incomplete bool
}

// trackedFile is a file in a repository's index. Its name is relative to the repository's folder.
type trackedFile struct{ repository, name string }

// New returns a set that is empty until it has read a tree.
func New() *Files {
	return &Files{ignores: map[string][]rule{}, excludes: map[string][]rule{}, tracked: map[trackedFile]bool{}}
}

// Read takes each regular file of the tree, in any order, and reads those that are rules or an index.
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
	f.ruleBytes += size
	if f.ruleBytes > maxRuleBytes {
		f.incomplete = true
		return nil
	}
	text, err := io.ReadAll(content)
	into[folder] = append(into[folder], parseRules(string(text))...)
	return err
}

func (f *Files) readIndex(repository string, size int64, content *bufio.Reader) {
	header, _ := content.Peek(len(compressedIndexHeader)) // The decoder refuses an index that is shorter.
	f.indexBytes += size
	if f.indexBytes > maxIndexBytes || string(header) == compressedIndexHeader {
		f.incomplete = true
		return
	}
	var staged index.Index
	if err := index.NewDecoder(content).Decode(&staged); err != nil {
		f.incomplete = true
		return
	}
	for _, file := range staged.Entries {
		f.tracked[trackedFile{repository: repository, name: file.Name}] = true
	}
}

// Has reports whether git ignores a file. As in git, a tracked file is never ignored, and no rule
// takes back what is in an ignored folder.
func (f *Files) Has(name string) bool {
	path := "/" + name
	folders := foldersAbove(path)
	if f.incomplete || f.isTracked(folders, path) {
		return false
	}
	for i := 1; i < len(folders); i++ {
		if f.rulesIgnore(folders[:i], folders[i], true) {
			return true
		}
	}
	return f.rulesIgnore(folders, path, false)
}

// foldersAbove returns the folders that a path is in, from the top down.
func foldersAbove(path string) []string {
	var folders []string
	for i, c := range []byte(path) {
		if c == '/' {
			folders = append(folders, path[:i])
		}
	}
	return folders
}

// relativeTo returns a path as seen from one of the folders above it.
func relativeTo(folder, path string) string { return path[len(folder)+1:] }

// isTracked reports whether a repository in any of the folders above a path has it in its index.
func (f *Files) isTracked(folders []string, path string) bool {
	for _, folder := range folders {
		if f.tracked[trackedFile{repository: folder, name: relativeTo(folder, path)}] {
			return true
		}
	}
	return false
}

// rulesIgnore follows the last rule to match a path, in the nearest of its folders that has one.
func (f *Files) rulesIgnore(folders []string, path string, isFolder bool) bool {
	for _, folder := range slices.Backward(folders) {
		for _, rules := range [][]rule{f.ignores[folder], f.excludes[folder]} {
			for _, r := range slices.Backward(rules) {
				if r.matches(relativeTo(folder, path), isFolder) {
					return !r.negated
				}
			}
		}
	}
	return false
}
