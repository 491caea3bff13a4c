// Package gitcopy makes a .git folder for a sandbox by asking git about a user's repository. Whatever the layout of
// the original, the copy stands alone, and needs nothing of the user's machine. It is part of the client.
package gitcopy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/respawn/respawn/internal/git"
)

// Input says what to copy, and where to.
type Input struct {
	// Repo is only read.
	Repo git.Repo
	// GitDir is the folder to make. While the repository stays the same, so does each byte in it.
	GitDir string
	// TempDir is a folder that the caller removes.
	TempDir string
	// IsUploaded reports whether a path of the working tree goes with the copy.
	IsUploaded func(path string) bool
}

// Omissions names what a copy lacks. It has no values of settings, which may be secrets.
type Omissions struct {
	// State has stashes, other refs, and the like.
	State []string
	// Settings has keys, Hooks the names of hooks, and LocalURLs the remotes and submodules that lost their URL.
	Settings, Hooks, LocalURLs []string
	// Filters has the filters in use whose programs stay behind.
	Filters []string
	// OlderLFSFiles says that the repository uses LFS, of whose files the copy has only those that are checked out.
	OlderLFSFiles bool
}

// copier has what the steps of [Copy] share.
type copier struct {
	Input
	// source is the view of Repo that every command uses.
	source git.Repo

	objectFormat string
	userConfig   config
	index        []git.IndexEntry
	refs         []ref
	head         git.ID
	snapshot     git.ID
	// operationObjects are those that a merge or the like in progress names.
	operationObjects []git.ID

	newConfig config
	omitted   Omissions
}

// Copy makes the .git folder. It fetches nothing and runs no hook.
func Copy(ctx context.Context, in Input) (Omissions, error) {
	scratchDir, err := os.MkdirTemp(in.TempDir, "scratch-")
	if err != nil {
		return Omissions{}, err
	}
	defer os.RemoveAll(scratchDir)
	source, err := in.Repo.ReadOnly(ctx, scratchDir)
	if err != nil {
		return Omissions{}, err
	}
	// The copy needs the history as it is stored, and not as grafts and replace refs show it.
	c := &copier{Input: in, source: source.With("GIT_GRAFT_FILE="+os.DevNull, "GIT_NO_REPLACE_OBJECTS=1")}

	steps := []struct {
		doing string
		run   func(context.Context) error
	}{
		{"reading the settings", c.readConfig},
		{"making a repository", c.makeEmptyRepository},
		{"reading the refs", c.readRefs},
		{"reading the working tree", c.takeSnapshot},
		{"copying the index", c.copyIndex},
		{"copying the operation in progress", c.copyOperation},
		{"packing the history", c.packObjects},
		{"copying the refs", c.writeRefs},
		{"copying the ends of a shallow history", c.copyShallow},
		{"copying the patterns", c.copyPatterns},
		{"listing the hooks", c.nameHooks},
		{"standing in for filters", c.replaceFilters},
		{"copying the settings", c.copyConfig},
	}
	for _, step := range steps {
		if err := step.run(ctx); err != nil {
			return Omissions{}, fmt.Errorf("%s: %w", step.doing, err)
		}
	}
	return c.omitted, nil
}

// makeEmptyRepository does not use git init, whose result depends on the user's templates, settings and file system.
func (c *copier) makeEmptyRepository(ctx context.Context) error {
	var err error
	c.objectFormat, err = c.source.Run(ctx, "rev-parse", "--show-object-format")
	if err != nil {
		return err
	}
	for _, folder := range []string{"hooks", "info", "objects/info", "objects/pack", "refs/heads", "refs/tags"} {
		if err := os.MkdirAll(filepath.Join(c.GitDir, folder), 0o755); err != nil {
			return err
		}
	}
	if c.objectFormat == sha256Format {
		c.newConfig.add("core.repositoryformatversion", "1")
		c.newConfig.add("extensions.objectformat", sha256Format)
	} else {
		c.newConfig.add("core.repositoryformatversion", "0")
	}
	c.newConfig.add("core.bare", "false")
	c.newConfig.add("core.logallrefupdates", "true")
	return c.write("config", c.newConfig.encode())
}

const sha256Format = "sha256"

func (c *copier) takeSnapshot(ctx context.Context) error {
	var err error
	c.snapshot, err = c.source.Snapshot(ctx)
	return err
}

// write makes a file of the copy.
func (c *copier) write(name, content string) error {
	path := filepath.Join(c.GitDir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o644)
}

// readOwn returns a file such as info/exclude from wherever the user's repository keeps it, or "" if there is none.
func (c *copier) readOwn(ctx context.Context, name string) (string, error) {
	path, err := c.Repo.Path(ctx, name)
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(content), err
}
