// Package githooks has git run the project's pre-commit.sh after the project's own hooks, and writes nothing to the
// working tree for that. It belongs to the guest, and runs in a process of the sandbox's user.
//
// Where git's hooks are in their usual folder, a hook is put there. Where they are elsewhere, which is often a tracked
// folder, git is pointed at a folder of hooks that forward to them. That is not done always, since some tools refuse
// to install their hooks while core.hooksPath is set.
package githooks

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/respawn/respawn/internal/git"
)

// marker is in every hook that any release has installed.
const marker = "Installed by respawn"

const (
	hookHeader = "#!/bin/sh\n# " + marker + ".\n"
	runScript  = "exec " + git.GuestProgram + ` git-hook run "$@"` + "\n"
)

// Install is safe to repeat, and writes nothing if all is in place. top is the top of the working tree.
func Install(ctx context.Context, top string) error {
	repo := repoAt(top)
	paths := configuredPaths(ctx, repo)
	ownDir, isSet := projectsPath(paths)
	usualDir := filepath.Join(repo.GitDir, "hooks")
	if !isSet && !isLink(usualDir) {
		if err := stopForwarding(repo); err != nil {
			return err
		}
		return installInUsualDir(usualDir)
	}
	if err := removeFromUsualDir(usualDir); err != nil {
		return err
	}
	if !isSet {
		ownDir = usualDir
	}
	if err := writeForwarders(repo, ownDir); err != nil {
		return err
	}
	return startForwarding(ctx, repo, paths)
}

// Remove leaves the hooks as the project has them.
func Remove(top string) error {
	repo := repoAt(top)
	if err := stopForwarding(repo); err != nil {
		return err
	}
	return removeFromUsualDir(filepath.Join(repo.GitDir, "hooks"))
}

func repoAt(top string) git.Repo { return git.Repo{Dir: top, GitDir: filepath.Join(top, ".git")} }

func isLink(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

func isOurs(hook string) bool {
	content, _ := os.ReadFile(hook) // A hook that cannot be read is not respawn's.
	return bytes.Contains(content, []byte(marker))
}

// WriteFile replaces a file in one step, since git may be running it. It leaves one that is right already alone.
func WriteFile(path, content string, mode fs.FileMode) error {
	if existing, err := os.ReadFile(path); err == nil && string(existing) == content {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	temporary, err := os.CreateTemp(filepath.Dir(path), ".respawn-new-")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	_, writeErr := temporary.WriteString(content)
	if err := errors.Join(writeErr, temporary.Chmod(mode), temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), path)
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
