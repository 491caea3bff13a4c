package checkpoint

import (
	"archive/tar"
	"errors"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/respawn/respawn/sandbox"
)

// scannedEntry is an entry as a scan saw it, with no Hash yet.
type scannedEntry struct {
	entry
	inode uint64
	// ctime is when the file last changed. Unlike ModTime, no program can set it.
	ctime int64
	// hardLinked says that the entry is a regular file with more than one name.
	hardLinked bool
}

// scanner lists a tree, several folders at a time.
type scanner struct {
	tree        Tree
	disturbance *disturbanceDetector
	group       errgroup.Group
	// fileCount and byteCount are kept only if the tree has a limit on them.
	fileCount, byteCount atomic.Int64

	mu       sync.Mutex
	listings [][]scannedEntry // one for each folder
}

// scan lists the tree in layer order. Of the names of one file, all but the first are links to it.
func (t Tree) scan(root *os.Root, disturbance *disturbanceDetector) ([]scannedEntry, error) {
	top, err := root.Open(topPath)
	if err != nil {
		return nil, err
	}
	s := &scanner{tree: t, disturbance: disturbance}
	s.group.SetLimit(runtime.GOMAXPROCS(0))
	s.group.Go(func() error { return s.scanFolder(top, topPath) })
	if err := s.group.Wait(); err != nil {
		return nil, err
	}
	entries := slices.Concat(s.listings...)
	slices.SortFunc(entries, func(a, b scannedEntry) int { return comparePaths(a.Path, b.Path) })
	if !t.SplitHardLinks {
		markHardLinks(entries)
	}
	return entries, nil
}

// markHardLinks turns each later name of a file into a link to its first name.
func markHardLinks(entries []scannedEntry) {
	firstNames := map[uint64]string{}
	for i, e := range entries {
		if !e.hardLinked {
			continue
		}
		if firstName, seen := firstNames[e.inode]; seen {
			entries[i].Kind = tar.TypeLink
			entries[i].Link = firstName
		} else {
			firstNames[e.inode] = e.Path
		}
	}
}

// scanFolder lists an open folder and all under it, and closes it.
func (s *scanner) scanFolder(dir *os.File, dirPath string) error {
	defer dir.Close()
	entries, err := s.list(dir, dirPath)
	if err != nil {
		s.disturbance.record()
		return ignoreVanished(err)
	}
	// A name that came or went during the listing has moved the folder's ctime.
	s.disturbance.checkOpen(int(dir.Fd()))

	s.mu.Lock()
	s.listings = append(s.listings, entries)
	s.mu.Unlock()

	for _, e := range entries {
		if e.Kind != tar.TypeDir || e.Path == topPath {
			continue
		}
		if err := s.scanSubfolder(dir, e.Path); err != nil {
			return err
		}
	}
	return nil
}

// scanSubfolder hands a folder to another goroutine if a core is idle, and otherwise scans it in this one.
func (s *scanner) scanSubfolder(parent *os.File, dirPath string) error {
	fd, err := unix.Openat(int(parent.Fd()), path.Base(dirPath), openFolderFlags, 0)
	if isVanished(err) {
		s.disturbance.record()
		return nil
	}
	if err != nil {
		return &fs.PathError{Op: "open", Path: dirPath, Err: err}
	}
	scan := func() error { return s.scanFolder(os.NewFile(uintptr(fd), dirPath), dirPath) }
	if s.group.TryGo(scan) {
		return nil
	}
	return scan()
}

// list returns the entries of one folder. The listing of the top has the top itself too.
func (s *scanner) list(dir *os.File, dirPath string) ([]scannedEntry, error) {
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return nil, err
	}
	if dirPath == topPath {
		names = append(names, topPath)
	}
	entries := make([]scannedEntry, 0, len(names))
	for _, name := range names {
		e, err := statEntry(int(dir.Fd()), name, path.Join(dirPath, name))
		if isVanished(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if e.Path == topPath && !canChown {
			// The top of a claim is root's, and a guest that restores it takes its owner for that of the files.
			e.UID = os.Geteuid()
		}
		if !s.tree.includes(e.entry, e.hardLinked) {
			continue
		}
		if err := s.countAgainstLimits(e); err != nil {
			return nil, err
		}
		if err := s.tree.reportProgress(); err != nil {
			return nil, err
		}
		s.disturbance.checkCtime(e.ctime)
		entries = append(entries, e)
	}
	return entries, nil
}

func (s *scanner) countAgainstLimits(e scannedEntry) error {
	if limit := s.tree.MaxFiles; limit > 0 && e.Kind != tar.TypeDir {
		if s.fileCount.Add(1) > limit {
			return sandbox.CodeFailed.Errorf("it has more than the limit of %d files", limit)
		}
	}
	if limit := s.tree.MaxBytes; limit > 0 {
		if s.byteCount.Add(e.Size) > limit {
			return sandbox.CodeFailed.Errorf("it is over the limit of %s", sandbox.Size(limit))
		}
	}
	return nil
}

// statEntry describes one name in a folder, and does not follow it if it is a link.
func statEntry(dir int, name, fullPath string) (scannedEntry, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return scannedEntry{}, &fs.PathError{Op: "stat", Path: fullPath, Err: err}
	}
	e := scannedEntry{
		entry: entry{
			Path:    fullPath,
			Kind:    kindUnsupported,
			Mode:    uint32(stat.Mode) & 0o7777, //nolint:unconvert // It is a uint16 on macOS.
			UID:     int(stat.Uid),
			GID:     int(stat.Gid),
			ModTime: stat.Mtim.Nano(),
		},
		inode: stat.Ino,
		ctime: stat.Ctim.Nano(),
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		e.Kind = tar.TypeReg
		e.Size = stat.Size
		e.hardLinked = stat.Nlink > 1
	case unix.S_IFDIR:
		e.Kind = tar.TypeDir
	case unix.S_IFLNK:
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(dir, name, target)
		if err != nil {
			return scannedEntry{}, &fs.PathError{Op: "readlink", Path: fullPath, Err: err}
		}
		e.Kind = tar.TypeSymlink
		e.Link = string(target[:n])
	}
	return e, nil
}

// isVanished reports whether an error comes of a path being removed, or replaced by something of another type.
func isVanished(err error) bool {
	if err == nil {
		return false
	}
	for _, errno := range []unix.Errno{unix.ENOENT, unix.ENOTDIR, unix.ELOOP, unix.EINVAL, unix.ENXIO} {
		if errors.Is(err, errno) {
			return true
		}
	}
	return false
}

func ignoreVanished(err error) error {
	if isVanished(err) {
		return nil
	}
	return err
}
