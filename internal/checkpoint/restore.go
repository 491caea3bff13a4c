package checkpoint

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/zeebo/xxh3"
)

// Restore makes the tree equal to a snapshot, whose layers come one after another in stream.
// Paths that the tree skips stay as they are.
func (t Tree) Restore(snapshot Snapshot, stream io.Reader) error {
	if err := t.Clear(); err != nil {
		return err
	}
	f, err := openFolder(t.Dir)
	if err != nil {
		return err
	}
	defer f.Close()
	r := &restorer{Tree: t, folder: f, writers: newWriters(f.root), hasher: xxh3.New(), folders: map[string]entry{}}
	for _, layer := range snapshot {
		content := &io.LimitedReader{R: stream, N: layer.Size}
		err := errors.Join(r.applyLayer(layer.ID, content), r.writers.wait())
		if err == nil && content.N > 0 { // no bytes at all read as an empty archive
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return fmt.Errorf("layer %s: %w", layer.ID, err)
		}
	}
	return f.labelFolders(slices.Collect(maps.Values(r.folders)))
}

// Clear empties the tree, but for the paths that it skips and the folders that hold them.
func (t Tree) Clear() error {
	root, err := os.OpenRoot(t.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	_, err = t.clear(root, top)
	return err
}

func (t Tree) clear(root *os.Root, dir string) (emptied bool, err error) {
	handle, err := root.Open(dir)
	if err != nil {
		return false, err
	}
	children, err := handle.ReadDir(-1)
	if err := errors.Join(err, handle.Close()); err != nil {
		return false, err
	}
	emptied = true
	for _, child := range children {
		if err := t.progress(); err != nil {
			return false, err
		}
		name := path.Join(dir, child.Name())
		remove := t.Skip == nil || !t.Skip(name, child.IsDir())
		if remove && child.IsDir() {
			if err := root.Chmod(name, 0o700); err != nil {
				return false, err
			}
			if remove, err = t.clear(root, name); err != nil {
				return false, err
			}
		}
		if !remove {
			emptied = false
		} else if err := root.Remove(name); err != nil {
			return false, err
		}
	}
	return emptied, nil
}

type restorer struct {
	Tree
	folder  *folder
	writers *writers
	hasher  *xxh3.Hasher
	folders map[string]entry
}

func (r *restorer) applyLayer(id string, layer io.Reader) error {
	plain, err := decompress(layer, 4)
	if err != nil {
		return err
	}
	defer plain.Close()
	var index []entry
	for archive := tar.NewReader(reporting{r.progress, plain}); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		e, offset, err := parseHeader(header)
		if err == nil {
			e.Hash, err = r.apply(e, offset, archive)
		}
		if err != nil {
			return err
		}
		index = append(index, e)
	}
	if _, err := io.Copy(io.Discard, plain); err != nil { // the frame's checksum comes last
		return err
	}
	return writeCache(r.Tree, id+indexSuffix, index)
}

func (r *restorer) apply(e entry, offset int64, content io.Reader) (hash xxh3.Uint128, err error) {
	_, inFolder := r.folders[path.Dir(e.Path)]
	_, wasFolder := r.folders[e.Path]
	if e.Kind != tar.TypeDir {
		delete(r.folders, e.Path)
	}
	switch {
	case e.Path == top && e.Kind != tar.TypeDir:
		return hash, errors.New("the archive's top is not a folder")
	case e.Path != top && !inFolder:
		return hash, nil // it went with its folder
	case e.Kind != deleted && !r.takes(found{entry: e, shared: e.Kind == tar.TypeLink}):
		return hash, nil
	}
	if e.Kind == tar.TypeLink { // its file may still be on its way
		if err := r.writers.wait(); err != nil {
			return hash, err
		}
	}
	if e.Kind == deleted || (wasFolder && e.Kind != tar.TypeDir) {
		r.folder.forget() // the open parent may be about to go, and a later layer may make another of its name
		if e.Kind == deleted && wasFolder {
			if emptied, err := r.clear(r.folder.root, e.Path); err != nil || !emptied {
				return hash, err
			}
		}
		if err := RemoveAll(r.folder.root, e.Path); err != nil || e.Kind == deleted {
			return hash, err
		}
	}
	if r.Owner != nil {
		e.UID, e.GID = r.Owner.UID, r.Owner.GID
	}
	r.hasher.Reset()
	switch {
	case offset >= 0:
		err = r.extend(e, offset, content)
	case e.Kind == tar.TypeReg && e.Size <= smallFile:
		whole, err := r.writers.add(e, content)
		return xxh3.Hash128(whole), err
	default:
		err = r.folder.create(e, io.TeeReader(content, r.hasher))
	}
	if e.Kind == tar.TypeDir {
		r.folders[e.Path] = e
	}
	if e.Kind == tar.TypeReg {
		hash = r.hasher.Sum128()
	}
	return hash, err
}

// extend adds a tail to a file, which it reads first for the hash of the whole.
func (r *restorer) extend(e entry, size int64, tail io.Reader) error {
	name := e.Path
	if err := r.folder.root.Chmod(name, 0o600); err != nil {
		return err
	}
	file, err := r.folder.open(name, os.O_RDWR)
	if err != nil {
		return err
	}
	n, err := io.Copy(r.hasher, reporting{r.progress, file})
	if err == nil && n != size {
		err = fmt.Errorf("%q has %d bytes where its tail expects %d", name, n, size)
	}
	if err == nil {
		err = r.folder.copy(file, io.TeeReader(tail, r.hasher))
	}
	if err == nil {
		err = r.folder.labelOpen(e, file)
	}
	return errors.Join(err, file.Close())
}

// labelFolders goes deepest first, once nothing more will be written in them.
func (f *folder) labelFolders(folders []entry) error {
	slices.SortFunc(folders, func(a, b entry) int { return comparePaths(b.Path, a.Path) })
	for _, e := range folders {
		if err := f.label(e); err != nil {
			return err
		}
	}
	return nil
}
