package changes

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"

	"github.com/respawn/respawn/internal/git"
)

// Write makes changes that have passed [Folder.Check]. If one fails, it takes back those before it. Each file is
// replaced in one step, so what a kill leaves can be completed by writing the same changes again.
func (f Folder) Write(changes []Change, blobs Blobs) error {
	w := writer{Folder: f, blobs: blobs, staging: ".respawn-" + rand.Text(), permissions: map[Path]fs.FileMode{}}
	pending, err := w.savePresent(changes)
	if err != nil || len(pending) == 0 {
		return err
	}
	if err := f.root.Mkdir(w.staging, 0o700); err != nil {
		return err
	}
	defer func() { _ = f.root.RemoveAll(w.staging) }()
	defer clear(f.spellings)

	done, err := w.write(pending)
	if err == nil {
		return nil
	}
	undos := make([]Change, len(done))
	for i, change := range done {
		undos[i] = Change{Path: change.Path, From: change.To, To: change.From}
	}
	if _, undoErr := w.write(undos); undoErr != nil {
		return fmt.Errorf("%w; and the files that were written before could not be put back: %w", err, undoErr)
	}
	return fmt.Errorf("nothing was changed: %w", err)
}

type writer struct {
	Folder
	blobs Blobs
	// staging is a folder in the project, from which a file can be renamed into its place.
	staging string
	// permissions has those of the files that were there before the write.
	permissions map[Path]fs.FileMode
}

// savePresent keeps the contents and permissions that are about to be replaced, and returns the changes that are still
// to be made.
func (w writer) savePresent(changes []Change) ([]Change, error) {
	var pending []Change
	for _, change := range changes {
		present, err := w.Read(change.Path, w.blobs.Add)
		if err != nil {
			return nil, err
		}
		if present == change.To {
			continue
		}
		if present != change.From {
			return nil, ConflictError([]Conflict{{Path: change.Path, Reason: "it was changed just now"}}, "")
		}
		if present.Mode.IsFile() {
			info, err := w.root.Lstat(string(change.Path))
			if err != nil {
				return nil, err
			}
			w.permissions[change.Path] = info.Mode().Perm()
		}
		pending = append(pending, change)
	}
	return pending, nil
}

// write stages every file before it touches any, since that is where a full disk shows. It returns the changes that
// it made.
func (w writer) write(changes []Change) (done []Change, _ error) {
	// Removals make room for the rest.
	removals := slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return c.To.Exists() })
	others := slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return !c.To.Exists() })
	stagedName := func(i int) string { return path.Join(w.staging, strconv.Itoa(i)) }
	for i, change := range others {
		if err := w.stage(change, stagedName(i)); err != nil {
			return nil, fmt.Errorf("write %s: %w", change.Path.Shown(), err)
		}
	}
	for _, change := range removals {
		if err := w.root.Remove(string(change.Path)); err != nil {
			return done, err
		}
		done = append(done, change)
		w.removeEmptyParents(change.Path)
	}
	for i, change := range others {
		if err := w.moveIntoPlace(change, stagedName(i)); err != nil {
			return done, fmt.Errorf("write %s: %w", change.Path.Shown(), err)
		}
		done = append(done, change)
	}
	return done, nil
}

func (w writer) stage(change Change, name string) error {
	_ = w.root.Remove(name) // An undo may find what a write has left.
	if change.To.Mode == git.ModeSymlink {
		target, err := os.ReadFile(w.blobs.File(change.To.Sum))
		if err != nil {
			return err
		}
		return w.root.Symlink(string(target), name)
	}

	content, err := os.Open(w.blobs.File(change.To.Sum))
	if err != nil {
		return err
	}
	defer content.Close()
	file, err := w.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, withRunBits(0o666, change.To.Mode))
	if err != nil {
		return err
	}
	_, copyErr := io.Copy(file, content)
	if err := errors.Join(copyErr, file.Close()); err != nil {
		return err
	}
	// A file that is replaced or put back keeps its permissions, as one that only its owner may read must.
	permissions, wasFile := w.permissions[change.Path]
	if !wasFile {
		return nil
	}
	wasExecutable := permissions&0o100 != 0
	if wasExecutable != (change.To.Mode == git.ModeExecutable) {
		permissions = withRunBits(permissions, change.To.Mode)
	}
	return w.root.Chmod(name, permissions)
}

// withRunBits lets all who may read an executable run it, and nobody run another file.
func withRunBits(permissions fs.FileMode, mode git.Mode) fs.FileMode {
	if mode == git.ModeExecutable {
		return permissions | permissions&0o444>>2
	}
	return permissions &^ 0o111
}

func (w writer) removeEmptyParents(p Path) {
	for dir := path.Dir(string(p)); dir != "."; dir = path.Dir(dir) {
		if w.root.Remove(dir) != nil {
			return
		}
	}
}

func (w writer) moveIntoPlace(change Change, staged string) error {
	if err := w.makeFolder(path.Dir(string(change.Path))); err != nil {
		return err
	}
	if !change.From.Exists() {
		if err := w.clearPlace(change.Path); err != nil {
			return err
		}
	}
	return w.root.Rename(staged, string(change.Path))
}

// makeFolder looks at each parent as it is now, since an earlier change may have made a link of it.
func (w writer) makeFolder(dir string) error {
	if dir == "." {
		return nil
	}
	if err := w.makeFolder(path.Dir(dir)); err != nil {
		return err
	}
	info, err := w.root.Lstat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return w.root.Mkdir(dir, 0o777)
	}
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is in its way", Path(dir).Shown())
	}
	return err
}

// clearPlace removes folders with no file in them from where a new file goes. It refuses to replace anything else, such
// as a file whose name differs only in case.
func (w writer) clearPlace(p Path) error {
	info, err := w.root.Lstat(string(p))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if info.IsDir() {
		if contents, err := w.contentsOf(p); err == nil && len(contents) == 0 {
			return w.root.RemoveAll(string(p))
		}
	}
	return errors.New("something else has that name on this file system")
}
