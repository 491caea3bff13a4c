package checkpoint

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

const copyBufferSize = 256 << 10

// canChown says that this process can give files away, which only root can.
var canChown = os.Geteuid() == 0

// folder reads and writes single entries under a root. If an entry's own name is a link, it is never followed.
type folder struct {
	folderStack
	buffer []byte
}

func openFolder(dir string) (*folder, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &folder{folderStack: folderStack{root: root}, buffer: make([]byte, copyBufferSize)}, nil
}

func (f *folder) Close() error {
	f.closeParents()
	return f.root.Close()
}

func (f *folder) open(name string, flags int) (*descriptor, error) {
	parent, base, err := f.parentOf(name)
	if err != nil {
		return nil, err
	}
	fd, err := unix.Openat(parent, base, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return new(descriptor(fd)), nil
}

// openRegular opens a file for reading. It returns nil, and no error, if the file is gone or is no longer a
// regular one.
func (f *folder) openRegular(name string) (*descriptor, *unix.Stat_t, error) {
	// Without O_NONBLOCK, a pipe that has taken the file's place would block the call.
	file, err := f.open(name, os.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		if _, parentErr := f.root.Stat(path.Dir(name)); parentErr != nil {
			return nil, nil, nil //nolint:nilerr // The file has gone with its folder.
		}
		return nil, nil, ignoreVanished(err)
	}
	var stat unix.Stat_t
	err = unix.Fstat(file.fd(), &stat)
	if err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, &stat, nil
}

// create makes an entry, in place of the file or link of that name if there is one. It never replaces a folder:
// one that is there is kept if the entry is a folder too, and is an error otherwise.
//
// It sets the attributes of files and symbolic links. For folders, call [folder.setFolderAttributes] at the end.
func (f *folder) create(e entry, content io.Reader) error {
	err := f.createNew(e, content)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	existing, err := f.root.Lstat(e.Path)
	switch {
	case err != nil:
		return err
	case existing.IsDir() && e.Kind == tar.TypeDir:
		return nil
	case existing.IsDir():
		return fmt.Errorf("%q is a folder, and would be replaced by a file", e.Path)
	}
	if err := f.root.Remove(e.Path); err != nil {
		return err
	}
	return f.createNew(e, content)
}

// createNew fails with [fs.ErrExist] if the name is taken, and has then read none of the content.
func (f *folder) createNew(e entry, content io.Reader) error {
	switch e.Kind {
	case tar.TypeReg:
		return f.createFile(e, content)
	case tar.TypeLink:
		return f.root.Link(e.Link, e.Path)
	case tar.TypeSymlink:
		if err := f.root.Symlink(e.Link, e.Path); err != nil {
			return err
		}
		return f.setAttributes(e, nil)
	case tar.TypeDir:
		parent, base, err := f.parentOf(e.Path)
		if err != nil {
			return err
		}
		// The folder's own mode is set last, since it may forbid writing.
		err = unix.Mkdirat(parent, base, 0o700)
		return os.NewSyscallError("mkdir "+e.Path, err)
	}
	return fmt.Errorf("%q has the unknown type %q", e.Path, e.Kind)
}

func (f *folder) createFile(e entry, content io.Reader) error {
	file, err := f.open(e.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	if err := f.fill(file, e.Size, content); err != nil {
		return errors.Join(err, file.Close())
	}
	err = f.setAttributes(e, file)
	return errors.Join(err, file.Close())
}

// fill writes the content of a new file. A large one gets a hole for each block of zeros.
func (f *folder) fill(file *descriptor, size int64, content io.Reader) error {
	if !isLarge(size) {
		// Unlike f.copy, this lets content that is in memory write itself out, with no buffer.
		_, err := io.CopyBuffer(file, content, f.buffer)
		return err
	}
	sparse := &sparseWriter{file: file}
	if err := f.copy(sparse, content); err != nil {
		return err
	}
	return sparse.finish()
}

// copy copies through the folder's buffer. It hides ReadFrom and WriteTo, each of which would allocate its own.
func (f *folder) copy(w io.Writer, r io.Reader) error {
	_, err := io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{r}, f.buffer)
	return err
}

// setFolderAttributes is for when nothing more will be written in the folders, since a write would move their
// times. It goes deepest first, since a folder's mode may forbid reaching what is in it.
func (f *folder) setFolderAttributes(folders []entry) error {
	slices.SortFunc(folders, func(a, b entry) int { return comparePaths(b.Path, a.Path) })
	for _, e := range folders {
		dir, err := f.open(e.Path, os.O_RDONLY)
		if err != nil {
			return err
		}
		err = ignoreForeignFolder(f.setAttributes(e, dir))
		if err := errors.Join(err, dir.Close()); err != nil {
			return err
		}
	}
	return nil
}

// ignoreForeignFolder drops the refusal to change the attributes of another user's folder. One that is not root may
// still write in such a folder, as in /tmp or at the top of a Kubernetes claim.
func ignoreForeignFolder(err error) error {
	if !canChown && errors.Is(err, unix.EPERM) {
		return nil
	}
	return err
}

// setAttributes gives an entry its owner, mode and time. The mode is set through file, since chmod by name follows
// a link. For a symbolic link, which has no mode, file is nil.
func (f *folder) setAttributes(e entry, file *descriptor) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("set the attributes of %q: %w", e.Path, err)
		}
	}()
	parent, base, err := f.parentOf(e.Path)
	if err != nil {
		return err
	}
	if canChown {
		if err := unix.Fchownat(parent, base, e.UID, e.GID, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return err
		}
	}
	if file != nil {
		if err := unix.Fchmod(file.fd(), e.Mode); err != nil {
			return err
		}
	}
	modTime := unix.NsecToTimespec(e.ModTime)
	return unix.UtimesNanoAt(parent, base, []unix.Timespec{modTime, modTime}, unix.AT_SYMLINK_NOFOLLOW)
}
