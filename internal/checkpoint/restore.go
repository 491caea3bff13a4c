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
		return t.Apply(snapshot[1:], stream)
	}
	if err := t.Clear(); err != nil {
		return err
	}
	return t.applyLayers(snapshot, stream, onNothing)
}

// RestoreWithoutInstall is [Tree.Restore] for the layers that lay on an install which is not to be had. The tree gets
// all that those layers hold themselves.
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
		hasher:          xxh3.New(),
		restoredFolders: map[string]entry{},
	}
	for _, layer := range snapshot {
		if err := r.restoreLayer(layer, stream); err != nil {
			return fmt.Errorf("layer %s: %w", layer.ID, err)
		}
	}
	return folder.setFolderAttributes(slices.Collect(maps.Values(r.restoredFolders)))
}

// restorer applies the layers of a snapshot to a tree, lowest first.
type restorer struct {
	tree       Tree
	footing    footing
	folder     *folder
	smallFiles *batchWriter
	hasher     *xxh3.Hasher
	// restoredFolders has the folders that the layers have made or reached so far, by path. An entry is restored only
	// into one of these, and their attributes are set at the end.
	restoredFolders map[string]entry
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
	return nil
}

// applyLayer applies each entry of a layer, and puts the layer's index in the cache.
func (r *restorer) applyLayer(id string, compressed io.Reader) error {
	decoder, err := decompress(compressed, restoreDecoders)
	if err != nil {
		return err
	}
	defer decoder.Close()
	archive := tar.NewReader(progressReader{report: r.tree.reportProgress, source: decoder})
	var index []entry
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		e, offset, err := parseHeader(header)
		if err != nil {
			return err
		}
		e.Hash, err = r.applyEntry(e, offset, archive)
		if err != nil {
			return err
		}
		index = append(index, e)
	}
	if err := verifyChecksum(decoder); err != nil {
		return err
	}
	return r.tree.saveIndex(id, index)
}

// applyEntry makes one path what an entry says. It returns the hash of the whole file if it wrote to a regular
// file, and zero otherwise.
func (r *restorer) applyEntry(e entry, offset int64, content io.Reader) (xxh3.Uint128, error) {
	var noHash xxh3.Uint128
	if err := r.reachFoldersOf(e); err != nil {
		return noHash, err
	}
	_, hasParent := r.restoredFolders[path.Dir(e.Path)]
	_, wasFolder := r.restoredFolders[e.Path]
	if e.Kind != tar.TypeDir {
		delete(r.restoredFolders, e.Path)
	}
	switch {
	case e.Path == topPath && e.Kind != tar.TypeDir:
		return noHash, errors.New("the archive's top is not a folder")
	case e.Path != topPath && !hasParent:
		return noHash, nil // Its folder was deleted, replaced or skipped.
	case e.Kind == kindDeleted:
		return noHash, r.applyDeletion(e.Path, wasFolder)
	case !r.tree.includes(e, e.Kind == tar.TypeLink):
		return noHash, nil
	}

	if e.Kind == tar.TypeLink {
		// The file that it links to may still be in a batch.
		if err := r.smallFiles.wait(); err != nil {
			return noHash, err
		}
	}
	if wasFolder && e.Kind != tar.TypeDir {
		r.folder.closeParents() // One of them may be about to go, and a later layer may make another of its name.
		if err := RemoveAll(r.folder.root, e.Path); err != nil {
			return noHash, err
		}
	}
	if owner := r.tree.Owner; owner != nil {
		e.UID = owner.UID
		e.GID = owner.GID
	}
	if e.Kind == tar.TypeReg {
		return r.restoreFile(e, offset, content)
	}
	if e.Kind == tar.TypeDir {
		r.restoredFolders[e.Path] = e
	}
	return noHash, r.folder.create(e, content)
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

// restoreFile writes a regular file or its tail, and returns the hash of the whole file.
func (r *restorer) restoreFile(e entry, offset int64, content io.Reader) (xxh3.Uint128, error) {
	if offset == notAppended && e.Size <= maxBatchedFileSize {
		data, err := r.smallFiles.add(e, content)
		return xxh3.Hash128(data), err
	}
	r.hasher.Reset()
	var err error
	if offset == notAppended {
		err = r.folder.create(e, io.TeeReader(content, r.hasher))
	} else {
		err = r.extendFile(e, offset, content)
	}
	return r.hasher.Sum128(), err
}

// extendFile adds a tail to a file, which must have offset bytes so far. It reads those first, so that r.hasher
// ends up with the whole file.
func (r *restorer) extendFile(e entry, offset int64, tail io.Reader) (err error) {
	// A lower layer may have made the file read-only.
	if err := r.folder.root.Chmod(e.Path, 0o600); err != nil {
		return err
	}
	file, err := r.folder.open(e.Path, os.O_RDWR)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()

	size, err := io.Copy(r.hasher, progressReader{report: r.tree.reportProgress, source: file})
	if err != nil {
		return err
	}
	if size != offset {
		return fmt.Errorf("%q has %d bytes where its tail expects %d", e.Path, size, offset)
	}
	if err := r.folder.copy(file, io.TeeReader(tail, r.hasher)); err != nil {
		return err
	}
	return r.folder.setAttributes(e, file)
}
