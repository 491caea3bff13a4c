package project

import (
	"context"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/sandbox"
)

// Partial returns a listing with just some of a project's files, to be compared with another. It has no contents, so
// all of its files get one sum. gitContents has those of git's files that bear on them. The limits are those of
// [ReadQuickly].
func Partial(
	ctx context.Context, paths []changes.Path, sum changes.Sum, gitContents map[changes.Path][]byte,
) (*Listing, error) {
	limits := newQuickLimits(ctx)
	scanned := &scanner{limits: limits}
	for _, path := range paths {
		if strings.HasPrefix(string(path), "/") {
			return nil, sandbox.CodeFailed.Errorf("%.200q is not in the project", path)
		}
		if err := scanned.count(string(path)); err != nil {
			return nil, err
		}
	}
	l := &Listing{}
	for _, path := range slices.Sorted(slices.Values(paths)) {
		l.files = append(l.files, file{path: path, version: changes.Version{Mode: git.ModeFile, Sum: sum}})
	}

	files := newGitFiles()
	for path, content := range gitContents {
		if err := scanned.count(string(path)); err != nil {
			return nil, err
		}
		if !strings.HasPrefix(string(path), "/") {
			files.contents[path] = content
		}
	}
	return l, l.findHidden(files, limits)
}
