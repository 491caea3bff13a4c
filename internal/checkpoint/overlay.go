package checkpoint

import (
	"archive/tar"
	"errors"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"
)

// Overlay describes a tree that is an overlay mount on an unpacked install. Work on such a tree costs what has been
// touched in it, however large the install is.
//
// Overlay's own attributes cannot be read without privileges. So the upper folder only says where to look, and content
// and deletions are taken from the tree itself.
type Overlay struct {
	// LayerID is the layer that Lower is a copy of.
	LayerID string
	// Lower and Upper show the mount's two folders, for reading.
	Lower, Upper string
}

// liesOn reports whether the tree is an overlay on the lowest layer of a snapshot.
func (t Tree) liesOn(snapshot Snapshot) bool {
	return t.Overlay != nil && len(snapshot) > 0 && snapshot[0].ID == t.Overlay.LayerID
}

// touchedParts returns the tree and its lower folder, each without the paths at which the two are one and the same.
// A path of mustVisit is left in all the same.
func (t Tree) touchedParts(mustVisit map[string]bool) (merged, lower Tree, err error) {
	search := untouchedSearch{mustVisit: mustVisit, found: map[string]bool{}}
	tops, err := openViews(t.Dir, t.Overlay.Lower, t.Overlay.Upper)
	if err != nil {
		return Tree{}, Tree{}, err
	}
	if err := search.visit(tops, topPath); err != nil {
		return Tree{}, Tree{}, err
	}
	merged = t
	merged.Skip = func(name string, isDir bool) bool { return search.found[name] || t.skips(name, isDir) }
	lower = Tree{Dir: t.Overlay.Lower, Skip: merged.Skip, Progress: t.Progress}
	return merged, lower, nil
}

// views is one path of an overlay, open in each of its three folders. It is nil in one that has no folder there.
type views struct{ merged, lower, upper *os.File }

func openViews(mergedDir, lowerDir, upperDir string) (views, error) {
	merged, mergedErr := os.Open(mergedDir)
	lower, lowerErr := os.Open(lowerDir)
	upper, upperErr := os.Open(upperDir)
	opened := views{merged: merged, lower: lower, upper: upper}
	err := errors.Join(mergedErr, lowerErr, upperErr)
	if err != nil {
		opened.close()
	}
	return opened, err
}

// enter opens a subfolder in each view. It follows no link.
func (v views) enter(name string) (views, error) {
	merged, mergedErr := openSubfolder(v.merged, name)
	lower, lowerErr := openSubfolder(v.lower, name)
	upper, upperErr := openSubfolder(v.upper, name)
	opened := views{merged: merged, lower: lower, upper: upper}
	err := errors.Join(mergedErr, lowerErr, upperErr)
	if err != nil {
		opened.close()
	}
	return opened, err
}

// openSubfolder returns nil if there is no folder of that name.
func openSubfolder(parent *os.File, name string) (*os.File, error) {
	if parent == nil {
		return nil, nil
	}
	fd, err := unix.Openat(int(parent.Fd()), name, openFolderFlags, 0)
	if err != nil {
		return nil, ignoreVanished(&fs.PathError{Op: "open", Path: name, Err: err})
	}
	return os.NewFile(uintptr(fd), name), nil
}

func (v views) close() {
	for _, dir := range []*os.File{v.merged, v.lower, v.upper} {
		_ = dir.Close() // It was only read, and a nil one takes the call too.
	}
}

// showsLower reports whether a name in the merged folder is the lower one's own, with all that is under it. It is not
// enough that the upper folder lacks the name, since a folder above it may have been renamed or made anew.
func (v views) showsLower(name string) bool {
	var merged, lower, upper unix.Stat_t
	if v.upper != nil {
		err := unix.Fstatat(int(v.upper.Fd()), name, &upper, unix.AT_SYMLINK_NOFOLLOW)
		if !errors.Is(err, unix.ENOENT) {
			return false
		}
	}
	mergedErr := unix.Fstatat(int(v.merged.Fd()), name, &merged, unix.AT_SYMLINK_NOFOLLOW)
	lowerErr := unix.Fstatat(int(v.lower.Fd()), name, &lower, unix.AT_SYMLINK_NOFOLLOW)
	return mergedErr == nil && lowerErr == nil && merged.Ino == lower.Ino && merged.Ctim == lower.Ctim
}

// untouchedSearch finds the highest paths at which an overlay shows its lower folder as that is.
type untouchedSearch struct {
	mustVisit, found map[string]bool
}

// visit searches a folder, and closes it.
func (s untouchedSearch) visit(dir views, dirPath string) error {
	defer dir.close()
	if dir.merged == nil || dir.lower == nil {
		return nil
	}
	children, err := dir.lower.Readdirnames(-1)
	if err != nil {
		return err
	}
	for _, name := range children {
		childPath := path.Join(dirPath, name)
		if !s.mustVisit[childPath] && dir.showsLower(name) {
			s.found[childPath] = true
			continue
		}
		child, err := dir.enter(name)
		if err != nil {
			return err
		}
		if err := s.visit(child, childPath); err != nil {
			return err
		}
	}
	return nil
}

// pathsAndFoldersOf returns the paths that layers have entries for, and the folders above those.
func pathsAndFoldersOf(indexes [][]entry) map[string]bool {
	paths := map[string]bool{}
	for _, index := range indexes {
		for _, e := range index {
			for name := e.Path; !paths[name]; name = path.Dir(name) {
				paths[name] = true
			}
		}
	}
	return paths
}

// revertToLower makes an overlay equal to its lower folder again. Paths that the tree skips stay as they are.
func (t Tree) revertToLower() error {
	merged, lower, err := t.touchedParts(nil)
	if err != nil {
		return err
	}
	if err := merged.Clear(); err != nil {
		return err
	}
	from, err := openFolder(lower.Dir)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := openFolder(merged.Dir)
	if err != nil {
		return err
	}
	defer to.Close()

	entries, err := lower.scan(from.root, &disturbanceDetector{})
	if err != nil {
		return err
	}
	var folders []entry
	for _, e := range entries {
		if err := copyEntry(to, from, e.entry); err != nil {
			return err
		}
		if e.Kind == tar.TypeDir {
			folders = append(folders, e.entry)
		}
		if err := t.reportProgress(); err != nil {
			return err
		}
	}
	return to.setFolderAttributes(folders)
}

func copyEntry(to, from *folder, e entry) error {
	if e.Kind != tar.TypeReg {
		return to.create(e, nil)
	}
	file, err := from.open(e.Path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	return to.create(e, file)
}
