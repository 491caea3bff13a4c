package checkpoint

import (
	"archive/tar"
	"errors"
	"io/fs"
	"path"

	"golang.org/x/sys/unix"
)

// footing is what the lowest of the layers that are restored lies on.
type footing int

const (
	onNothing footing = iota
	onExistingFiles
	// onLowerFolder is an overlay that is equal to its lower folder, but for the paths that the tree skips.
	onLowerFolder
	onMissingInstall
)

// reachFoldersOf adds to the restored folders those at and above an entry which only the footing has.
func (r *restorer) reachFoldersOf(e entry) error {
	switch {
	case r.footing == onExistingFiles || r.footing == onLowerFolder:
		return r.adoptFolder(e.Path)
	case r.footing == onMissingInstall && e.Kind != kindDeleted:
		return r.makeMissingFolder(path.Dir(e.Path), e)
	}
	return nil
}

// needsMissingInstall reports whether an entry builds on a file that only the install had, or on one that did.
func (r *restorer) needsMissingInstall(e storedEntry) bool {
	if r.footing != onMissingInstall {
		return false
	}
	isMissing := func(name string) bool {
		_, err := r.folder.root.Lstat(name)
		return isVanished(err)
	}
	switch {
	case e.Kind == tar.TypeLink:
		return isMissing(e.Link)
	case e.offset != notAppended:
		return isMissing(e.Path)
	}
	return r.aside.lacksSourceOf(e.pieces)
}

// adoptFolder notes the attributes of a folder that is on the disk, and of those above it, which a write would move.
func (r *restorer) adoptFolder(name string) error {
	if _, known := r.restoredFolders[name]; known {
		return nil
	}
	if name != topPath {
		if err := r.adoptFolder(path.Dir(name)); err != nil {
			return err
		}
		if _, hasParent := r.restoredFolders[path.Dir(name)]; !hasParent || r.tree.skips(name, true) {
			return nil
		}
	}
	parent, base, err := r.folder.parentOf(name)
	if err != nil {
		return err
	}
	found, err := statEntry(parent, base, name)
	if err != nil || found.Kind != tar.TypeDir {
		return ignoreVanished(err)
	}
	r.restoredFolders[name] = found.entry
	if canChown {
		return nil
	}
	// Only root can write in a folder that is read-only.
	return ignoreForeignFolder(unix.Fchmodat(parent, base, 0o700, 0))
}

// makeMissingFolder makes a folder that the install had, and those above it, with the owner and the time of a child.
func (r *restorer) makeMissingFolder(name string, child entry) error {
	if _, known := r.restoredFolders[name]; known {
		return nil
	}
	made := entry{Path: name, Kind: tar.TypeDir, Mode: 0o755, UID: child.UID, GID: child.GID, ModTime: child.ModTime}
	if name != topPath {
		if err := r.makeMissingFolder(path.Dir(name), child); err != nil {
			return err
		}
		if _, hasParent := r.restoredFolders[path.Dir(name)]; !hasParent || r.tree.skips(name, true) {
			return nil
		}
		err := r.folder.createNew(made, nil)
		if errors.Is(err, fs.ErrExist) {
			return nil // A file has taken the folder's place.
		}
		if err != nil {
			return err
		}
	}
	r.restoredFolders[name] = made
	return nil
}
