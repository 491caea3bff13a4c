package checkpoint

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
)

// restoreDecoders is how many goroutines decompress a layer during a restore.
const restoreDecoders = 4

// Restore makes the tree equal to a snapshot, whose layers come one after another in stream.
// Paths that the tree skips stay as they are.
//
// If the tree is an overlay on the snapshot's lowest layer, the stream must leave that one out.
func (t Tree) Restore(snapshot Snapshot, stream io.Reader) error {
	if t.liesOn(snapshot) {
		if err := t.revertToLower(); err != nil {
			return err
		}
		return t.applyLayers(snapshot[1:], stream, onLowerFolder)
	}
	if err := t.Clear(); err != nil {
		return err
	}
	return t.applyLayers(snapshot, stream, onNothing)
}

// RestoreWithoutInstall is [Tree.Restore] for the layers that lay on an install which is not to be had. The tree gets
// all that those layers hold themselves. A file with a piece of the install is left out, and so is what builds on it.
func (t Tree) RestoreWithoutInstall(layers Snapshot, stream io.Reader) error {
	if err := t.Clear(); err != nil {
		return err
	}
	return t.applyLayers(layers, stream, onMissingInstall)
}

// Apply puts layers on what the tree has.
func (t Tree) Apply(layers Snapshot, stream io.Reader) error {
	return t.applyLayers(layers, stream, onExistingFiles)
}

func (t Tree) applyLayers(snapshot Snapshot, stream io.Reader, footing footing) error {
	folder, err := openFolder(t.Dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	r := &restorer{
		tree:            t,
		footing:         footing,
		folder:          folder,
		smallFiles:      newBatchWriter(folder.root),
		aside:           aside{tree: folder, withheld: map[string]string{}, overwritten: map[string]bool{}},
		mayHaveSources:  snapshot.Format() >= FormatPieces,
		restoredFolders: map[string]entry{},
	}
	if footing == onLowerFolder {
		if r.aside.lower, err = openFolder(t.Overlay.Lower); err != nil {
			return err
		}
		defer r.aside.lower.Close()
	}
	restoreErr := r.restoreLayers(snapshot, stream)
	if err := errors.Join(restoreErr, r.aside.remove()); err != nil {
		return err
	}
	return folder.setFolderAttributes(slices.Collect(maps.Values(r.restoredFolders)))
}

// restorer applies the layers of a snapshot to a tree, lowest first.
type restorer struct {
	tree       Tree
	footing    footing
	folder     *folder
	smallFiles *batchWriter
	digester   digester
	// assembled holds a small file while its pieces are put together.
	assembled      memoryWriter
	aside          aside
	mayHaveSources bool
	// restoredFolders has the folders that the layers have made or reached so far, by path. An entry is restored only
	// into one of these, and their attributes are set at the end.
	restoredFolders map[string]entry
}

func (r *restorer) restoreLayers(snapshot Snapshot, stream io.Reader) error {
	for _, layer := range snapshot {
		if err := r.restoreLayer(layer, stream); err != nil {
			return fmt.Errorf("layer %s: %w", layer.ID, err)
		}
	}
	return nil
}

// restoreLayer applies the next layer in stream. Even if it fails, no file is still being written when it returns.
func (r *restorer) restoreLayer(layer Layer, stream io.Reader) error {
	compressed := &io.LimitedReader{R: stream, N: layer.Size}
	applyErr := r.applyLayer(layer.ID, compressed)
	writeErr := r.smallFiles.wait()
	if err := errors.Join(applyErr, writeErr); err != nil {
		return err
	}
	// A stream with no bytes at all reads as an empty archive, so the length has to be checked too.
	if compressed.N > 0 {
		return io.ErrUnexpectedEOF
	}
	return r.aside.endLayer()
}

// applyLayer applies each entry of a layer, and puts the layer's index in the cache.
func (r *restorer) applyLayer(id string, compressed io.Reader) error {
	decoder, err := decompress(compressed, restoreDecoders)
	if err != nil {
		return err
	}
	defer decoder.Close()
	layer := newLayerParser(progressReader{report: r.tree.reportProgress, source: decoder}, newListLimits())
	var sources []string
	layer.visitSource = func(source string) error {
		sources = append(sources, source)
		// Sources are set aside in the top, whose time must be noted before that.
		if err := r.reachFoldersOf(deletionOf(topPath)); err != nil {
			return err
		}
		return r.aside.addSource(source)
	}
	var index []entry
	for {
		e, err := layer.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		content, err := r.applyEntry(e, layer.archive)
		if err != nil {
			return fmt.Errorf("restore %.200q: %w", e.Path, err)
		}
		index = append(index, e.indexed(content, sources))
	}
	if err := verifyChecksum(decoder); err != nil {
		return err
	}
	return r.tree.saveIndex(id, index)
}

// applyEntry makes one path what an entry says. It returns the digest of the whole file if it wrote to a regular
// file, and zero otherwise.
func (r *restorer) applyEntry(e storedEntry, content io.Reader) (digest, error) {
	if err := r.reachFoldersOf(e.entry); err != nil {
		return digest{}, err
	}
	withheldAs := r.aside.noteEntry(e.Path)
	_, hasParent := r.restoredFolders[path.Dir(e.Path)]
	_, wasFolder := r.restoredFolders[e.Path]
	if e.Kind != tar.TypeDir {
		delete(r.restoredFolders, e.Path)
	}
	// An entry has no parent if its folder was deleted, replaced or skipped.
	isReachable := e.Path == topPath || hasParent
	switch {
	case e.Path == topPath && e.Kind != tar.TypeDir:
		return digest{}, errors.New("the archive's top is not a folder")
	case e.Kind == kindDeleted && isReachable:
		return digest{}, r.applyDeletion(e.Path, wasFolder)
	case isReachable && r.tree.includes(e.entry, e.Kind == tar.TypeLink):
		return r.create(e, wasFolder, content)
	case e.Kind == tar.TypeReg && r.mayHaveSources:
		return r.withhold(e, withheldAs, content)
	}
	return digest{}, nil
}

// create makes an entry in place of what has its path.
func (r *restorer) create(e storedEntry, wasFolder bool, content io.Reader) (digest, error) {
	if e.Kind == tar.TypeLink {
		// The file that it links to may still be in a batch.
		if err := r.smallFiles.wait(); err != nil {
			return digest{}, err
		}
	}
	if r.needsMissingInstall(e) {
		// An older version must not stay, or a higher layer would build on that.
		return digest{}, r.applyDeletion(e.Path, wasFolder)
	}
	if wasFolder && e.Kind != tar.TypeDir {
		r.folder.closeParents() // One of them may be about to go, and a later layer may make another of its name.
		if err := RemoveAll(r.folder.root, e.Path); err != nil {
			return digest{}, err
		}
	}
	if owner := r.tree.Owner; owner != nil {
		e.UID = owner.UID
		e.GID = owner.GID
	}
	if e.Kind == tar.TypeReg {
		return r.restoreFile(e, content)
	}
	if e.Kind == tar.TypeDir {
		r.restoredFolders[e.Path] = e.entry
	}
	return digest{}, r.folder.create(e.entry, content)
}

// applyDeletion removes a path. A folder stays if it holds something that the tree skips.
func (r *restorer) applyDeletion(name string, isFolder bool) error {
	r.folder.closeParents() // One of them may be about to go, and a later layer may make another of its name.
	if isFolder {
		emptied, err := r.tree.clearFolder(r.folder.root, name)
		if err != nil || !emptied {
			return err
		}
	}
	return RemoveAll(r.folder.root, name)
}
