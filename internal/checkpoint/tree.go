package checkpoint

import (
	"archive/tar"
	"errors"
	"io"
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

// Tree is a folder that snapshots are taken of and restored to.
type Tree struct {
	Dir string
	// Cache is a folder outside Dir for what is known of earlier layers. If it is lost, the next
	// layer is a whole one.
	Cache string
	// Skip, if set, leaves a path out. A folder is left out with all that it holds.
	Skip func(path string, isDir bool) bool
	// NoLinks leaves out symbolic links, and files that have another name.
	NoLinks bool
	// Filter, if set, rewrites the content of each file and keeps its length.
	Filter func(io.Reader) io.Reader
	// Owner, if set, owns all that is restored, in place of the stored owners.
	Owner *Owner
	// MaxBytes and MaxFiles, if set, are limits on the folder.
	MaxBytes, MaxFiles int64
	// Mapped, if set, returns the inodes of the files that a process has mapped for writing. A write
	// through such a mapping need not move the file's ctime.
	Mapped func() map[uint64]bool
	// Progress, if set, is called for each entry and each block of content. Its error ends the work.
	Progress func() error
}

func (t Tree) progress() error {
	if t.Progress == nil {
		return nil
	}
	return t.Progress()
}

// reporting is a reader that calls a tree's Progress.
type reporting struct {
	progress func() error
	source   io.Reader
}

func (r reporting) Read(p []byte) (int, error) {
	if err := r.progress(); err != nil {
		return 0, err
	}
	return r.source.Read(p)
}

// Owner is a user and a group.
type Owner struct{ UID, GID int }

// found is an entry as a scan saw it, with no Hash yet.
type found struct {
	entry
	inode   uint64
	changed int64 // ctime, which no program can set
	shared  bool
}

type scanner struct {
	Tree
	instant      *instant
	group        errgroup.Group
	files, bytes atomic.Int64
	mu           sync.Mutex
	found        [][]found
}

// scan lists the tree in layer order. Of the names of one file, all but the first are links to it.
func (t Tree) scan(root *os.Root, at *instant) ([]found, error) {
	handle, err := root.Open(top)
	if err != nil {
		return nil, err
	}
	s := &scanner{Tree: t, instant: at}
	s.group.SetLimit(runtime.GOMAXPROCS(0))
	s.group.Go(func() error { return s.folder(handle, top) })
	if err := s.group.Wait(); err != nil {
		return nil, err
	}
	all := slices.Concat(s.found...)
	slices.SortFunc(all, func(a, b found) int { return comparePaths(a.Path, b.Path) })
	firstName := map[uint64]string{}
	for i, f := range all {
		if !f.shared {
			continue
		}
		if name, seen := firstName[f.inode]; seen {
			all[i].Kind, all[i].Link = tar.TypeLink, name
		} else {
			firstName[f.inode] = f.Path
		}
	}
	return all, nil
}

// folder lists an open folder and all under it, and closes it. An idle core takes a subfolder.
func (s *scanner) folder(handle *os.File, dir string) error {
	defer handle.Close()
	entries, err := s.list(handle, dir)
	if err != nil {
		s.instant.missed.Store(true)
		return ignoreVanished(err)
	}
	s.instant.recheck(int(handle.Fd())) // a name that came or went during the listing shows here
	s.mu.Lock()
	s.found = append(s.found, entries)
	s.mu.Unlock()
	for _, f := range entries {
		if f.Kind != tar.TypeDir || f.Path == top {
			continue
		}
		fd, err := unix.Openat(int(handle.Fd()), path.Base(f.Path), folderFlags, 0)
		if ignoreVanished(err) != nil {
			return &fs.PathError{Op: "open", Path: f.Path, Err: err}
		}
		if err != nil {
			s.instant.missed.Store(true)
			continue
		}
		descend := func() error { return s.folder(os.NewFile(uintptr(fd), f.Path), f.Path) }
		if !s.group.TryGo(descend) {
			if err := descend(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *scanner) list(handle *os.File, dir string) ([]found, error) {
	names, err := handle.Readdirnames(-1)
	if err != nil {
		return nil, err
	}
	if dir == top {
		names = append(names, top)
	}
	entries := make([]found, 0, len(names))
	for _, name := range names {
		f, err := look(handle, name, path.Join(dir, name))
		if ignoreVanished(err) != nil {
			return nil, err
		}
		if err != nil || !s.takes(f) {
			continue
		}
		if err := s.count(f); err != nil {
			return nil, err
		}
		s.instant.check(f.changed)
		entries = append(entries, f)
	}
	return entries, nil
}

func (t Tree) takes(f found) bool {
	switch {
	case f.Path == top:
		return true
	case f.Kind == 0, t.NoLinks && (f.shared || f.Kind == tar.TypeSymlink):
		return false
	}
	return t.Skip == nil || !t.Skip(f.Path, f.Kind == tar.TypeDir)
}

func (s *scanner) count(f found) error {
	if f.Kind != tar.TypeDir && s.MaxFiles > 0 && s.files.Add(1) > s.MaxFiles {
		return sandbox.CodeFailed.Errorf("it has more than the limit of %d files", s.MaxFiles)
	}
	if s.MaxBytes > 0 && s.bytes.Add(f.Size) > s.MaxBytes {
		return sandbox.CodeFailed.Errorf("it is over the limit of %s", sandbox.Size(s.MaxBytes))
	}
	return s.progress()
}

// look describes one name in a folder. Sockets, pipes and devices get no Kind.
func look(dir *os.File, name, fullPath string) (found, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(int(dir.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return found{}, &fs.PathError{Op: "stat", Path: fullPath, Err: err}
	}
	f := found{inode: stat.Ino, changed: stat.Ctim.Nano(), entry: entry{
		Path: fullPath, Mode: uint32(stat.Mode) & 0o7777, //nolint:unconvert // uint16 on macOS
		UID: int(stat.Uid), GID: int(stat.Gid), ModTime: stat.Mtim.Nano(),
	}}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		f.Kind, f.Size, f.shared = tar.TypeReg, stat.Size, stat.Nlink > 1
	case unix.S_IFDIR:
		f.Kind = tar.TypeDir
	case unix.S_IFLNK:
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(int(dir.Fd()), name, target)
		if err != nil {
			return found{}, &fs.PathError{Op: "readlink", Path: fullPath, Err: err}
		}
		f.Kind, f.Link = tar.TypeSymlink, string(target[:n])
	}
	return f, nil
}

// ignoreVanished returns nil for the errors that come of a path being removed or replaced.
func ignoreVanished(err error) error {
	for _, errno := range []unix.Errno{unix.ENOENT, unix.ENOTDIR, unix.ELOOP, unix.EINVAL, unix.ENXIO} {
		if errors.Is(err, errno) {
			return nil
		}
	}
	return err
}
