package guest

import (
	"errors"
	"io/fs"
	"os"
	"path"

	"github.com/respawn/respawn/internal/checkpoint"
)

// git clones only into an empty folder, so an install's project folder is renamed while git runs. The clone's files are
// then moved into that folder. Moving the install's files instead would make an overlay copy each of them.
const (
	installAsideName = ".respawn-installed"
	cloneAsideName   = ".respawn-cloned"
)

func (s *server) setInstallAside() error {
	workspace, err := os.OpenRoot(s.workspaceDir)
	if err != nil {
		return err
	}
	defer workspace.Close()
	return workspace.Rename(projectName, installAsideName)
}

// putCloneOnInstall brings back what [server.setInstallAside] moved. Where both have a path, the clone's is kept.
func (s *server) putCloneOnInstall() error {
	workspace, err := os.OpenRoot(s.workspaceDir)
	if err != nil {
		return err
	}
	defer workspace.Close()
	if err := workspace.Rename(projectName, cloneAsideName); err != nil {
		return err
	}
	if err := workspace.Rename(installAsideName, projectName); err != nil {
		return err
	}
	return moveOnto(workspace, cloneAsideName, projectName)
}

// moveOnto renames a path, in place of whatever has the new name. If both are folders, it merges them.
func moveOnto(root *os.Root, from, to string) error {
	source, err := root.Lstat(from)
	if err != nil {
		return err
	}
	target, err := root.Lstat(to)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case source.IsDir() && target.IsDir():
		return mergeFolders(root, from, to, source.Mode())
	default:
		if err := checkpoint.RemoveAll(root, to); err != nil {
			return err
		}
	}
	return root.Rename(from, to)
}

func mergeFolders(root *os.Root, from, to string, mode fs.FileMode) error {
	dir, err := root.Open(from)
	if err != nil {
		return err
	}
	names, err := dir.Readdirnames(-1)
	if err := errors.Join(err, dir.Close()); err != nil {
		return err
	}
	for _, name := range names {
		if err := moveOnto(root, path.Join(from, name), path.Join(to, name)); err != nil {
			return err
		}
	}
	if err := root.Chmod(to, mode); err != nil {
		return err
	}
	return root.Remove(from)
}
