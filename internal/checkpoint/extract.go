package checkpoint

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
)

// Extract unpacks a plain tar as target, which is a folder unless the archive's first entry is a
// file or link named ".". It trusts nothing in the archive: it writes nowhere but at or under
// target, removes no folder, drops set-id bits, and gives everything to owner.
func Extract(r io.Reader, target string, owner Owner) error {
	target, err := filepath.Abs(target)
	if err != nil {
		return err
	}
	x := &extractor{archive: tar.NewReader(r), owner: owner}
	first, err := x.next()
	if err != nil {
		return fmt.Errorf("read the archive: %w", err)
	}
	top := first
	if first.Path != topPath {
		top = x.impliedFolder(topPath, first)
	}
	if top.Kind == tar.TypeLink {
		return errors.New("the archive starts with a hard link")
	}
	if top.Kind != tar.TypeDir {
		return x.createTarget(target, top)
	}
	if err := x.ensureTargetFolder(target, top); err != nil {
		return err
	}

	x.folder, err = openFolder(target)
	if err != nil {
		return err
	}
	defer x.folder.Close()
	if err := x.extractFrom(first); err != nil {
		return err
	}
	return x.folder.setFolderAttributes(x.extractedFolders)
}

type extractor struct {
	archive *tar.Reader
	owner   Owner
	folder  *folder
	// extractedFolders get their attributes at the end.
	extractedFolders []entry
}

// next returns the next entry, given to the owner and with no set-id or sticky bit. It passes over devices and pipes.
func (x *extractor) next() (entry, error) {
	for {
		header, err := x.archive.Next()
		if err != nil {
			return entry{}, err
		}
		e, _, err := parseHeader(header)
		if err != nil {
			return entry{}, err
		}
		switch e.Kind {
		case tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink:
			e.UID = x.owner.UID
			e.GID = x.owner.GID
			e.Mode &= 0o777
			return e, nil
		}
	}
}

// impliedFolder returns an entry for a folder that the archive does not list, though it has child in it.
func (x *extractor) impliedFolder(name string, child entry) entry {
	return entry{Path: name, Kind: tar.TypeDir, Mode: 0o755, UID: x.owner.UID, GID: x.owner.GID, ModTime: child.ModTime}
}

// ensureTargetFolder makes target a folder. One that is there already keeps its own attributes.
func (x *extractor) ensureTargetFolder(target string, top entry) error {
	if existing, err := os.Lstat(target); err == nil {
		if existing.IsDir() {
			return nil
		}
		if existing.Mode().IsRegular() {
			return fmt.Errorf("%s is a file, and would be replaced by a folder", target)
		}
	}
	if err := x.createTarget(target, top); err != nil {
		return err
	}
	x.extractedFolders = append(x.extractedFolders, top)
	return nil
}

// createTarget makes the archive's top entry under the name target.
func (x *extractor) createTarget(target string, top entry) error {
	parent, err := openFolder(filepath.Dir(target))
	if err != nil {
		return err
	}
	defer parent.Close()
	top.Path = filepath.Base(target)
	return parent.create(top, x.archive)
}

// extractFrom extracts the entry that was read last, and all that follow it.
func (x *extractor) extractFrom(e entry) error {
	for {
		err := x.extractEntry(e)
		if err != nil {
			return err
		}
		e, err = x.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (x *extractor) extractEntry(e entry) error {
	if e.Path == topPath {
		return nil // The target is made already, and no later entry may replace it.
	}
	if err := x.createWithParents(e); err != nil {
		return err
	}
	switch e.Kind {
	case tar.TypeDir:
		x.extractedFolders = append(x.extractedFolders, e)
	case tar.TypeSymlink:
		// An open parent may have been reached through a link that this one has replaced.
		x.folder.closeParents()
	}
	return nil
}

// createWithParents makes an entry, and the folders above it that the archive has not listed.
func (x *extractor) createWithParents(e entry) error {
	createErr := x.folder.create(e, x.archive)
	parent := path.Dir(e.Path)
	if !errors.Is(createErr, os.ErrNotExist) || parent == topPath {
		return createErr
	}
	if _, err := x.folder.root.Lstat(parent); err == nil {
		return createErr // Something else is missing, such as the target of a hard link.
	}
	if err := x.extractEntry(x.impliedFolder(parent, e)); err != nil {
		return err
	}
	return x.folder.create(e, x.archive)
}

// Target returns where cp puts a source called name: inside destination if that is a folder, and
// otherwise at destination itself. An empty name stands for the contents of a folder.
func Target(destination, name string, mustBeFolder bool) (string, error) {
	info, err := os.Stat(destination)
	switch {
	case err == nil && info.IsDir():
		resolved, err := filepath.EvalSymlinks(destination)
		// Cleaning the name as an absolute path keeps ".." from leading out of destination.
		lastElement := filepath.Base(filepath.Clean("/" + name))
		return filepath.Join(resolved, lastElement), err
	case mustBeFolder && name != "":
		return "", fmt.Errorf("%s is not a folder: %w", destination, os.ErrNotExist)
	}
	return destination, nil
}
