// Package worktree merges a sandbox's changes into a folder on the user's machine, and that folder's changes with the
// sandbox's. It is the part of the client behind respawn apply and respawn sync.
//
// Both are one three-way merge, in opposite directions. The worker supplies the base, which it keeps for each folder.
package worktree

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/sandbox"
)

// Tree is the folder that stands for a sandbox's project on this machine.
type Tree struct {
	Dir    string
	folder changes.Folder
	spec   sandbox.Spec
	// repo is the repository that the folder is in. Its GitDir is "" if there is none.
	repo git.Repo
	// prefix is the folder's path within that, or ".".
	prefix string
	// isNamed says that the user chose the folder.
	isNamed bool
	// isKnown says that the folder was named, or is the one that was uploaded. Any other must share the sandbox's history.
	isKnown bool
	// token tells the repository from a later clone at the same path.
	token string
}

// Open opens the folder that is named or, for "", finds it from the working directory. The caller must close it.
func Open(ctx context.Context, named string, spec sandbox.Spec) (*Tree, error) {
	dir, err := realPath(cmp.Or(named, "."))
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, sandbox.CodeInvalid.Errorf("%s: %v", cmp.Or(named, "the working directory"), failure.Err)
	}
	if err != nil {
		return nil, err
	}
	repo, err := git.Open(ctx, dir)
	if err == nil && named == "" {
		repo, err = climbToUploaded(ctx, repo, spec)
	}
	if err != nil && !errors.Is(err, git.ErrNoRepository) {
		return nil, err
	}
	t := &Tree{Dir: dir, spec: spec, repo: repo, isNamed: named != "", isKnown: true}
	if named == "" {
		t.Dir, t.isKnown = findProject(ctx, dir, repo, spec)
	}
	if t.prefix, err = prefixIn(repo, t.Dir); err != nil {
		return nil, err
	}
	if t.token, err = t.readToken(); err != nil {
		return nil, err
	}
	t.folder, err = changes.OpenFolder(t.Dir)
	return t, err
}

// Close releases the folder.
func (t *Tree) Close() { t.folder.Close() }

func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// climbToUploaded returns the repository that was uploaded, if the user is in a submodule of that.
func climbToUploaded(ctx context.Context, repo git.Repo, spec sandbox.Spec) (git.Repo, error) {
	uploaded, _ := realPath(spec.Repo) // A URL, or a path of another machine, is no folder here.
	for outer := repo; spec.Repo != "" && outer.Dir != uploaded; {
		above, _ := git.Repo{Dir: outer.Dir}.Run(ctx, "rev-parse", "--show-superproject-working-tree")
		if above == "" {
			return repo, nil
		}
		if above == uploaded {
			return git.Open(ctx, above)
		}
		outer.Dir = above
	}
	return repo, nil
}

// findProject returns the folder that was uploaded, if that is in the user's present repository, and otherwise the
// top of that. The spec comes from the worker, so it never leads outside.
func findProject(ctx context.Context, dir string, repo git.Repo, spec sandbox.Spec) (project string, isKnown bool) {
	project = cmp.Or(repo.Dir, dir)
	if spec.Repo == "" || spec.RepoIsURL() {
		return project, spec.Repo == ""
	}
	uploaded, err := realPath(spec.Repo)
	if err != nil {
		return project, false
	}
	if uploaded == project {
		return project, true
	}
	if own, err := git.Open(ctx, uploaded); err == nil && own.GitDir == repo.GitDir {
		return uploaded, true
	}
	return project, false
}

// checkRelated keeps a command that was run in the wrong folder from mixing two projects.
func (t *Tree) checkRelated(ctx context.Context, comparison api.Comparison) error {
	if t.isKnown {
		return nil
	}
	hint := ""
	for _, repo := range comparison.Repositories {
		if repo.Path == "" && t.isRepository() && repo.UserHead != "" {
			if t.repo.HasCommit(ctx, repo.UserHead) {
				return nil
			}
			hint = fmt.Sprintf(", since it lacks commit %.10s, which git fetch may bring", repo.UserHead)
		}
	}
	return sandbox.CodeInvalid.Errorf("the sandbox was made from %s, and %s does not look like that project%s; "+
		"run this at the top of the right folder, or name one with --dir", t.spec.Repo, t.Dir, hint)
}

// FirstMerged returns the first of some commits that is in the history of what is checked out, or "".
func (t *Tree) FirstMerged(ctx context.Context, commits []git.ID) git.ID {
	for _, commit := range commits {
		if t.isRepository() && commit.IsValid() && t.repo.IsAncestor(ctx, commit, "HEAD") {
			return commit
		}
	}
	return ""
}

// isRepository is false for a folder that is only a part of one.
func (t *Tree) isRepository() bool { return t.repo.GitDir != "" && t.repo.Dir == t.Dir }

// ID returns the name by which a worker knows the folder. It says nothing of this machine.
func (t *Tree) ID() string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(t.token+"\x00"+t.Dir)))
}

func (t *Tree) tokenFile() string { return filepath.Join(t.repo.GitDir, "respawn-id") }

func (t *Tree) readToken() (string, error) {
	if t.repo.GitDir == "" {
		return os.Hostname()
	}
	token, err := os.ReadFile(t.tokenFile())
	if errors.Is(err, fs.ErrNotExist) {
		return rand.Text(), nil
	}
	return string(token), err
}

// KeepID makes the folder have the same id next time. It comes before a worker is told of a new base.
func (t *Tree) KeepID() error {
	if _, err := os.Stat(t.tokenFile()); t.repo.GitDir == "" || err == nil {
		return nil
	}
	return os.WriteFile(t.tokenFile(), []byte(t.token), 0o666)
}

// within returns a path of this machine as one of the project's, if it is inside.
func (t *Tree) within(path string) (changes.Path, bool) {
	relative, err := filepath.Rel(t.Dir, path)
	return changes.Path(relative), err == nil && filepath.IsLocal(relative)
}
