package changes

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/git"
)

// Folder is a project on disk. Nothing that is done through it follows a link, or leaves the folder.
type Folder struct {
	root *os.Root
	// spellings has the sorted names in each folder that [Folder.lstat] has had to list.
	spellings map[string][]string
}

// OpenFolder opens a project, which the caller must close.
func OpenFolder(dir string) (Folder, error) {
	root, err := os.OpenRoot(dir)
	return Folder{root: root, spellings: map[string][]string{}}, err
}

// Close releases the folder.
func (f Folder) Close() { _ = f.root.Close() }

// Version returns the file or link at a path. A folder, or anything behind a link, counts as none.
func (f Folder) Version(p Path) (Version, error) { return f.Read(p, Hash) }

// Read is [Folder.Version], with the content read by a function such as [Blobs.Add].
func (f Folder) Read(p Path, read func(io.Reader) (Sum, error)) (Version, error) {
	last, info, err := f.walk(p)
	if err != nil || info == nil || last != p {
		return Version{}, err
	}
	if info.Mode().Type() == fs.ModeSymlink {
		target, err := f.root.Readlink(string(p))
		if err != nil {
			return Version{}, err
		}
		sum, err := read(strings.NewReader(target))
		return Version{Mode: git.ModeSymlink, Sum: sum}, err
	}
	if !info.Mode().IsRegular() {
		return Version{}, nil
	}

	file, err := f.root.Open(string(p))
	if err != nil {
		return Version{}, err
	}
	defer file.Close()
	version := Version{Mode: git.ModeFile}
	if info.Mode()&0o100 != 0 {
		version.Mode = git.ModeExecutable
	}
	version.Sum, err = read(file)
	return version, err
}

// HasFolder reports whether a path is a folder, and no link leads to it.
func (f Folder) HasFolder(p Path) bool {
	_, info, _ := f.walk(p) // What cannot be read has no info.
	return info != nil && info.IsDir()
}

// UpToLink returns the first link on the way to a path, or else the path itself.
func (f Folder) UpToLink(p Path) Path {
	if last, info, _ := f.walk(p); info != nil && info.Mode().Type() == fs.ModeSymlink {
		return last
	}
	return p
}

// walk goes down a path for as long as it meets folders, and returns where it stopped. If nothing is there, info is
// nil.
func (f Folder) walk(p Path) (last Path, info fs.FileInfo, err error) {
	for name := range strings.SplitSeq(string(p), "/") {
		last = Path(path.Join(string(last), name))
		info, err = f.lstat(last)
		if err != nil || info == nil || !info.IsDir() {
			break
		}
	}
	return last, info, err
}

// lstat returns nil for what is not there. On a file system that ignores case, that includes what is there only under
// another spelling, so that a file which was renamed to one is seen to be.
func (f Folder) lstat(p Path) (fs.FileInfo, error) {
	info, err := f.root.Lstat(string(p))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	dir, name := path.Split(string(p))
	if !f.mayIgnoreCaseOf(dir, name) {
		return info, nil
	}
	if f.spellings[dir] == nil {
		if f.spellings[dir], err = f.list(path.Clean(dir)); err != nil {
			return nil, err
		}
		slices.Sort(f.spellings[dir])
	}
	_, isExact := slices.BinarySearch(f.spellings[dir], name)
	isOtherSpelling := func(other string) bool { return strings.EqualFold(other, name) }
	if !isExact && slices.ContainsFunc(f.spellings[dir], isOtherSpelling) {
		return nil, nil
	}
	return info, nil
}

// mayIgnoreCaseOf spares most files a listing of their folder. It compares no inode numbers, since a FUSE file system
// may give each spelling its own.
func (f Folder) mayIgnoreCaseOf(dir, name string) bool {
	respelt := strings.ToUpper(name)
	if respelt == name {
		respelt = strings.ToLower(name)
	}
	_, err := f.root.Lstat(dir + respelt)
	return respelt != name && err == nil
}

func (f Folder) list(dir string) ([]string, error) {
	folder, err := f.root.Open(dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.Readdirnames(0)
}

// contentsOf returns all that is under a folder, but for folders.
func (f Folder) contentsOf(dir Path) ([]Path, error) {
	names, err := f.list(string(dir))
	if err != nil {
		return nil, err
	}
	var contents []Path
	for _, name := range names {
		child := dir + "/" + Path(name)
		info, err := f.root.Lstat(string(child))
		if err != nil {
			return nil, err
		}
		below := []Path{child}
		if info.IsDir() {
			if below, err = f.contentsOf(child); err != nil {
				return nil, err
			}
		}
		contents = append(contents, below...)
	}
	return contents, nil
}
