package checkpoint

import (
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// trail keeps open the folders from a root down to the last entry's. Entries come in order, so the
// next folder is a step away, where [os.Root] would walk the whole way each time.
type trail struct {
	root    *os.Root
	folders []openDir
}

type openDir struct {
	path string
	fd   int
}

const folderFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

// at returns the descriptor of name's parent and its last element.
func (t *trail) at(name string) (int, string, error) {
	parent, err := t.enter(path.Dir(name))
	return parent, path.Base(name), err
}

func (t *trail) enter(dir string) (int, error) {
	for len(t.folders) > 0 {
		last := t.folders[len(t.folders)-1]
		if last.path == dir {
			return last.fd, nil
		}
		if last.path == top || strings.HasPrefix(dir, last.path+"/") {
			break
		}
		t.leave()
	}
	fd, err := t.step(dir)
	if err == nil {
		t.folders = append(t.folders, openDir{dir, fd})
	}
	return fd, err
}

// step follows no link by itself. The root decides on those, and words the errors.
func (t *trail) step(dir string) (int, error) {
	if dir != top {
		parent, base, err := t.at(dir)
		if err != nil {
			return 0, err
		}
		if fd, err := unix.Openat(parent, base, folderFlags, 0); err == nil {
			return fd, nil
		}
	}
	resolved, err := t.root.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return 0, err
	}
	defer resolved.Close()
	return unix.FcntlInt(resolved.Fd(), unix.F_DUPFD_CLOEXEC, 0)
}

func (t *trail) leave() {
	_ = unix.Close(t.folders[len(t.folders)-1].fd) // opened for reading
	t.folders = t.folders[:len(t.folders)-1]
}

// forget closes every folder, as one of them may have been replaced.
func (t *trail) forget() {
	for len(t.folders) > 0 {
		t.leave()
	}
}
