package localfiles

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/respawn/respawn/internal/git"
)

// rules is what one repository says about the paths under it. Each path starts at the top of the upload.
type rules struct {
	ignored map[string]bool
	// nested has the folders that the repository does not look into, which have rules of their own.
	nested map[string]bool
}

// readRules asks a repository about its Dir, which is at folder in the upload.
func readRules(ctx context.Context, repo git.Repo, folder string) (rules, error) {
	repo = repo.With("GIT_NO_LAZY_FETCH=1")
	ignored, err := repo.List(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	if err != nil {
		return rules{}, fmt.Errorf("git cannot say what it ignores in %s: %w", repo.Dir, err)
	}
	nested, err := repo.Nested(ctx)
	if err != nil {
		return rules{}, fmt.Errorf("git cannot list the repositories in %s: %w", repo.Dir, err)
	}
	return rules{ignored: pathsUnder(folder, ignored), nested: pathsUnder(folder, nested)}, nil
}

func pathsUnder(folder string, names []string) map[string]bool {
	paths := map[string]bool{}
	for _, name := range names {
		paths[path.Join(folder, strings.TrimSuffix(name, "/"))] = true
	}
	return paths
}

// readPlainRules gives git an empty repository for a folder that is in none, so that .gitignore holds there too.
func readPlainRules(ctx context.Context, dir, folder, tempDir string) (rules, error) {
	gitDir := filepath.Join(tempDir, "empty.git")
	if _, err := (git.Repo{Dir: tempDir}).Run(ctx, "init", "--quiet", "--bare", "--template=", gitDir); err != nil {
		return rules{}, fmt.Errorf("git cannot say what it ignores in %s: %w", dir, err)
	}
	return readRules(ctx, git.Repo{Dir: dir, GitDir: gitDir}, folder)
}

// readRules returns the rules for the top of the upload.
func (s source) readRules(ctx context.Context, tempDir string) (rules, error) {
	switch s.kind {
	case workingTree, bareRepository:
		return readRules(ctx, s.repo, ".")
	case partOfWorkingTree:
		// Git lists only what is under the folder that it runs in.
		part := s.repo.With("GIT_WORK_TREE=" + s.repo.Dir)
		part.Dir = s.dir
		// A repository that ignores the whole folder has nothing to say about what is in it.
		if found, err := readRules(ctx, part, "."); err == nil && !found.ignored["."] {
			return found, nil
		}
	case plainFolder:
	}
	return readPlainRules(ctx, s.dir, ".", tempDir)
}
