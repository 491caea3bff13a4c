package checkpoint

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"
)

// folder reads and writes single entries under a root. An entry's own name is never followed.
type folder struct {
	trail
	buffer []byte
}

func openFolder(dir string) (*folder, error) {
	root, err := os.OpenRoot(dir)
	return &folder{trail: trail{root: root}, buffer: make([]byte, 256<<10)}, err
}

func (f *folder) Close() error {
	f.forget()
	return f.root.Close()
}

func (f *folder) open(name string, flags int) (*descriptor, error) {
	dir, base, err := f.at(name)
	if err != nil {
		return nil, err
	}
	fd, err := unix.Openat(dir, base, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return new(descriptor(fd)), nil
}

// openRegular opens a file for reading. It returns nil if the file is gone or is no longer one.
func (f *folder) openRegular(name string) (*descriptor, *unix.Stat_t, error) {
	file, err := f.open(name, os.O_RDONLY|unix.O_NONBLOCK) // a pipe in its place must not block
	if err != nil {
		if _, gone := f.root.Stat(path.Dir(name)); gone != nil {
			return nil, nil, nil //nolint:nilerr // it went with its folder
		}
		return nil, nil, ignoreVanished(err)
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(*file), &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, &stat, nil
}

// create makes an entry in place of the file or link of that name, if there is one. A folder
// that is there stays, and is an error for any other kind. All but a folder is labelled too.
func (f *folder) create(e entry, content io.Reader) error {
	err := f.createNew(e, content)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := f.root.Lstat(e.Path)
	switch {
	case err != nil:
		return err
	case info.IsDir() && e.Kind == tar.TypeDir:
		return nil
	case info.IsDir():
		return fmt.Errorf("%q is a folder, and would be replaced by a file", e.Path)
	}
	if err := f.root.Remove(e.Path); err != nil {
		return err
	}
	return f.createNew(e, content)
}

func (f *folder) createNew(e entry, content io.Reader) error {
	switch e.Kind {
	case tar.TypeReg:
		return f.write(e, content)
	case tar.TypeLink:
		return f.root.Link(e.Link, e.Path)
	case tar.TypeSymlink:
		if err := f.root.Symlink(e.Link, e.Path); err != nil {
			return err
		}
		return f.label(e)
	case tar.TypeDir:
		dir, base, err := f.at(e.Path)
		if err != nil {
			return err
		}
		return os.NewSyscallError("mkdir "+e.Path, unix.Mkdirat(dir, base, 0o700)) // its own mode comes last, as that may forbid writing
	}
	return fmt.Errorf("%q has the unknown type %q", e.Path, e.Kind)
}

func (f *folder) write(e entry, content io.Reader) error {
	file, err := f.open(e.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	if _, err = io.CopyBuffer(file, content, f.buffer); err == nil {
		err = f.labelOpen(e, file)
	}
	return errors.Join(err, file.Close())
}

// copy hides ReadFrom and WriteTo, each of which would allocate a buffer of its own.
func (f *folder) copy(w io.Writer, r io.Reader) error {
	_, err := io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{r}, f.buffer)
	return err
}

// label gives an entry its owner, mode and time. Only root can give files away.
func (f *folder) label(e entry) error {
	if e.Kind == tar.TypeSymlink {
		return f.labelOpen(e, nil)
	}
	file, err := f.open(e.Path, os.O_RDONLY)
	if err != nil {
		return err
	}
	return errors.Join(f.labelOpen(e, file), file.Close())
}

// labelOpen sets the mode through a descriptor, since chmod by name follows a link.
func (f *folder) labelOpen(e entry, file *descriptor) error {
	dir, base, err := f.at(e.Path)
	if err == nil && asRoot {
		err = unix.Fchownat(dir, base, e.UID, e.GID, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err == nil && file != nil {
		err = unix.Fchmod(int(*file), e.Mode)
	}
	if err == nil {
		times := []unix.Timespec{unix.NsecToTimespec(e.ModTime), unix.NsecToTimespec(e.ModTime)}
		err = unix.UtimesNanoAt(dir, base, times, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err != nil {
		return fmt.Errorf("set the attributes of %q: %w", e.Path, err)
	}
	return nil
}

var asRoot = os.Geteuid() == 0

// RemoveAll is [os.Root.RemoveAll] for trees with read-only folders, such as Go's module cache.
func RemoveAll(root *os.Root, name string) error {
	if err := root.RemoveAll(name); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = fs.WalkDir(root.FS(), name, func(p string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = root.Chmod(p, 0o700) // what stays read-only fails the removal below
		}
		return nil
	})
	return root.RemoveAll(name)
}
