package checkpoint

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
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
	self := first
	if first.Path != top {
		self = entry{Kind: tar.TypeDir, Mode: 0o755, UID: owner.UID, GID: owner.GID, ModTime: first.ModTime}
	}
	if self.Kind == tar.TypeLink {
		return errors.New("the archive starts with a hard link")
	}
	info, err := os.Lstat(target)
	isNew := err != nil || !info.IsDir()
	if isNew || self.Kind != tar.TypeDir {
		if err := x.makeTarget(target, self); err != nil || self.Kind != tar.TypeDir {
			return err
		}
	}
	if x.folder, err = openFolder(target); err != nil {
		return err
	}
	defer x.folder.Close()
	if self.Path = top; isNew {
		x.folders = append(x.folders, self)
	}
	for e := first; err == nil; e, err = x.next() {
		if err := x.put(e); err != nil {
			return err
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	return x.folder.labelFolders(x.folders)
}

type extractor struct {
	archive *tar.Reader
	owner   Owner
	folder  *folder
	folders []entry
}

// next passes over devices and pipes.
func (x *extractor) next() (entry, error) {
	for {
		header, err := x.archive.Next()
		if err != nil {
			return entry{}, err
		}
		e, _, err := parseHeader(header)
		if err != nil || slices.Contains([]kind{tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink}, e.Kind) {
			e.UID, e.GID, e.Mode = x.owner.UID, x.owner.GID, e.Mode&0o777
			return e, err
		}
	}
}

func (x *extractor) makeTarget(target string, self entry) error {
	if info, err := os.Lstat(target); err == nil && self.Kind == tar.TypeDir && info.Mode().IsRegular() {
		return fmt.Errorf("%s is a file, and would be replaced by a folder", target)
	}
	parent, err := openFolder(filepath.Dir(target))
	if err != nil {
		return err
	}
	defer parent.Close()
	self.Path = filepath.Base(target)
	return parent.create(self, x.archive)
}

func (x *extractor) put(e entry) error {
	if e.Path == top {
		return nil
	}
	err := x.folder.create(e, x.archive)
	if parent := path.Dir(e.Path); errors.Is(err, os.ErrNotExist) && parent != top {
		if _, missing := x.folder.root.Lstat(parent); missing == nil {
			return err
		}
		if err := x.put(entry{Path: parent, Kind: tar.TypeDir, Mode: 0o755, UID: e.UID, GID: e.GID, ModTime: e.ModTime}); err != nil {
			return err
		}
		err = x.folder.create(e, x.archive)
	}
	switch {
	case err != nil:
		return err
	case e.Kind == tar.TypeDir:
		x.folders = append(x.folders, e)
	case e.Kind == tar.TypeSymlink:
		x.folder.forget() // the open parent may have been reached through the link that this replaced
	}
	return nil
}

// Target returns where cp puts a source called name: inside destination if that is a folder, and
// otherwise at destination itself. An empty name stands for the contents of a folder.
func Target(destination, name string, mustBeFolder bool) (string, error) {
	info, err := os.Stat(destination)
	switch {
	case err == nil && info.IsDir():
		resolved, err := filepath.EvalSymlinks(destination)
		return filepath.Join(resolved, filepath.Base(filepath.Clean("/"+name))), err
	case mustBeFolder && name != "":
		return "", fmt.Errorf("%s is not a folder: %w", destination, os.ErrNotExist)
	}
	return destination, nil
}
