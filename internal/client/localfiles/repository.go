package localfiles

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/respawn/respawn/internal/client/gitcopy"
)

// Repository reads a folder as a tar. That has the files that git does not ignore, the ignored ones that match a
// pattern of include, and a new .git for each repository. While the folder stays the same, so does each byte of it.
func Repository(ctx context.Context, dir string, include []string) (Upload, error) {
	if err := requireFolder("repo", dir); err != nil {
		return Upload{}, err
	}
	tempDir, err := newTempDir()
	if err != nil {
		return Upload{}, err
	}
	upload, err := prepareRepository(ctx, dir, include, tempDir)
	if err == nil {
		return upload, nil
	}
	_ = os.RemoveAll(tempDir)
	if ctx.Err() != nil {
		return Upload{}, context.Cause(ctx)
	}
	return Upload{}, unreadable("repo", err)
}

// prepareRepository returns an upload that removes tempDir when it is closed.
func prepareRepository(ctx context.Context, dir string, include []string, tempDir string) (Upload, error) {
	p, err := scanProject(ctx, dir, include, tempDir)
	if err != nil {
		return Upload{}, err
	}
	gitDirs := make([]string, len(p.repositories))
	omissions := make([]gitcopy.Omissions, len(p.repositories))
	for i, repo := range p.repositories {
		gitDirs[i] = filepath.Join(tempDir, fmt.Sprintf("copy-%d.git", i))
		omissions[i], err = gitcopy.Copy(ctx, gitcopy.Input{
			Repo:       repo.Repo,
			GitDir:     gitDirs[i],
			TempDir:    tempDir,
			IsUploaded: func(name string) bool { return p.taken[path.Join(repo.folder, name)] },
		})
		if err != nil {
			return Upload{}, fmt.Errorf("%s: %w", filepath.Join(dir, repo.folder), err)
		}
	}
	archive := pipeFrom("repo", func(w io.Writer) error { return p.writeTar(w, gitDirs) })
	return Upload{
		Reader:  archive,
		Notices: append(p.notices(), historyNotices(omissions)...),
		release: func() error {
			_ = archive.Close() // Closing a pipe cannot fail.
			return os.RemoveAll(tempDir)
		},
	}, nil
}
