package checkpoint

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
)

// aside keeps the sources of a layer within reach of a restore, while the layer deletes or replaces them. It has
// further names for them, in a folder at the top of the tree that is gone again when the restore ends.
type aside struct {
	tree *folder
	// dir is "" until the folder is made.
	dir       string
	nameCount int
	// sources has the current layer's, in the order of its manifest.
	sources []sourceFile
	// withheld has the names under which files are kept that the tree skips. A layer that was taken while they were
	// not skipped may have them as sources.
	withheld map[string]string

	// lower is the lower folder of an overlay, or nil. It has the sources that are not in overwritten, and a further
	// name for one of those would copy it.
	lower       *folder
	overwritten map[string]bool
}

// sourceFile is where a source can be read. Its folder is nil if the source is missing.
type sourceFile struct {
	in   *folder
	name string
	// isLink says that the name was made for this layer alone.
	isLink bool
}

// newName returns a path in the folder that is not in use.
func (a *aside) newName() (string, error) {
	if a.dir == "" {
		// No layer can have an entry in a folder whose name it cannot know.
		dir := ".respawn-restore-" + rand.Text()
		if err := a.tree.root.Mkdir(dir, 0o700); err != nil {
			return "", err
		}
		a.dir = dir
	}
	a.nameCount++
	return path.Join(a.dir, strconv.Itoa(a.nameCount)), nil
}

// addSource keeps the file that is at a path now, as the next source of the current layer.
func (a *aside) addSource(source string) error {
	if name, isWithheld := a.withheld[source]; isWithheld {
		a.sources = append(a.sources, sourceFile{in: a.tree, name: name})
		return nil
	}
	if a.lower != nil && !a.overwritten[source] {
		a.sources = append(a.sources, sourceFile{in: a.lower, name: source})
		return nil
	}
	name, err := a.newName()
	if err != nil {
		return err
	}
	err = a.tree.root.Link(source, name)
	if isVanished(err) {
		a.sources = append(a.sources, sourceFile{})
		return nil
	}
	a.sources = append(a.sources, sourceFile{in: a.tree, name: name, isLink: true})
	return err
}

// noteEntry must be called for each entry of a layer. It returns the name under which the path was withheld so far,
// or "".
func (a *aside) noteEntry(name string) (withheldAs string) {
	if a.lower != nil {
		a.overwritten[name] = true
	}
	withheldAs = a.withheld[name]
	delete(a.withheld, name)
	return withheldAs
}

func (a *aside) lacksSourceOf(pieces []piece) bool {
	for _, p := range pieces {
		if p.hasSource() && a.sources[p.origin].in == nil {
			return true
		}
	}
	return false
}

// copyPiece writes a piece that has a source.
func (a *aside) copyPiece(w holeWriter, p piece, progress func() error) error {
	source := a.sources[p.origin]
	if source.in == nil {
		return errMissingSource
	}
	file, stat, err := source.in.openRegular(source.name)
	if err != nil {
		return err
	}
	if file == nil {
		return errMissingSource
	}
	defer file.Close()
	if p.offset+p.size > stat.Size {
		return errMissingSource
	}
	return source.in.copyRange(w, file, p.offset, p.size, progress)
}

// endLayer frees the room that the current layer's sources take.
func (a *aside) endLayer() error {
	for _, source := range a.sources {
		if !source.isLink {
			continue
		}
		if err := a.tree.root.Remove(source.name); err != nil && !errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("remove a source that was set aside: %w", err)
		}
	}
	a.sources = nil
	return nil
}

func (a *aside) remove() error {
	if a.dir == "" {
		return nil
	}
	return a.tree.root.RemoveAll(a.dir)
}
