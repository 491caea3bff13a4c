// Package repo is what the guest does to the project's repository. All of it runs in a child process, as the sandbox's
// user, so that it can do nothing that the agent could not.
package repo

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"

	"github.com/respawn/respawn/internal/git"
)

// open returns the repository whose working tree is a folder. One that the folder is only a part of does not count.
func open(ctx context.Context, dir string) (git.Repo, error) {
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err != nil {
		return git.Repo{}, git.ErrNoRepository
	}
	return git.Open(ctx, dir)
}

// eachNested visits the repositories and linked worktrees inside a repository, at any depth, with their paths.
func eachNested(ctx context.Context, outer git.Repo, visit func(folder string, nested git.Repo) error) error {
	folders, err := outer.Nested(ctx)
	if err != nil {
		return err
	}
	for _, folder := range folders {
		nested, err := outer.OpenNested(ctx, folder)
		if errors.Is(err, git.ErrNoRepository) {
			continue
		}
		if err != nil {
			return err
		}
		if err := visit(folder, nested); err != nil {
			return err
		}
		visitInner := func(inner string, repo git.Repo) error { return visit(path.Join(folder, inner), repo) }
		if err := eachNested(ctx, nested, visitInner); err != nil {
			return err
		}
	}
	return nil
}

// base is what a repository had from its user; see [git.BaseHeadRef]. Unlike a working tree's base, which the worker
// keeps, it does not move when the agent's work is applied.
type base struct {
	head  git.ID
	files git.ID
}

func baseOf(ctx context.Context, repo git.Repo) base {
	return base{head: repo.Resolve(ctx, git.BaseHeadRef), files: repo.Resolve(ctx, git.BaseFilesRef)}
}

// isKnown is false for a repository that the agent made, or that an earlier release uploaded or cloned.
func (b base) isKnown() bool { return b.files != "" }

func (b base) save(ctx context.Context, repo git.Repo, branch string) error {
	updates := "update " + git.BaseFilesRef + " " + string(b.files) + "\n"
	if b.head != "" {
		updates += "update " + git.BaseHeadRef + " " + string(b.head) + "\n"
	}
	if _, err := repo.Feed(ctx, updates, "update-ref", "--stdin"); err != nil {
		return err
	}
	_, err := repo.Config(ctx, "--local", "--", git.BaseBranchKey, branch)
	return err
}

// RecordBase notes that the project's repository, and each inside it, is as its user gave it.
func RecordBase(ctx context.Context, dir string) error {
	repo, err := open(ctx, dir)
	if err != nil {
		return err
	}
	record := func(_ string, repo git.Repo) error {
		files, err := repo.Snapshot(ctx)
		if err != nil {
			return err
		}
		return base{head: repo.Resolve(ctx, "HEAD"), files: files}.save(ctx, repo, repo.Branch(ctx))
	}
	if err := record("", repo); err != nil {
		return err
	}
	return eachNested(ctx, repo, record)
}
