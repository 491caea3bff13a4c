package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/zeebo/xxh3"
)

// This file has how a restore writes the content of a regular file.

// restoreFile writes a regular file or its tail, and returns the digest of the whole file.
func (r *restorer) restoreFile(e storedEntry, content io.Reader) (digest, error) {
	if e.offset != notAppended {
		return r.extendFile(e.entry, e.offset, func(w holeWriter) error { return r.folder.copy(w, content) })
	}
	if e.Size <= maxBatchedFileSize && !isLarge(e.Size) {
		return r.restoreSmallFile(e, content)
	}
	if e.pieces == nil {
		r.digester.reset(e.Size)
		err := r.folder.create(e.entry, io.TeeReader(content, &r.digester))
		return r.digester.sum(), err
	}
	empty := e.entry
	empty.Size = 0
	if err := r.folder.create(empty, strings.NewReader("")); err != nil {
		return digest{}, err
	}
	return r.extendFile(e.entry, 0, func(w holeWriter) error { return r.assemble(w, e.pieces, content) })
}

func (r *restorer) restoreSmallFile(e storedEntry, content io.Reader) (digest, error) {
	if e.pieces != nil {
		r.assembled.Reset()
		if err := r.assemble(&r.assembled, e.pieces, content); err != nil {
			return digest{}, err
		}
		content = &r.assembled
	}
	data, err := r.smallFiles.add(e.entry, content)
	return digest{hash: xxh3.Hash128(data)}, err
}

// assemble writes the pieces of a file. literals has the bytes of those that the layer holds.
func (r *restorer) assemble(w holeWriter, pieces []piece, literals io.Reader) error {
	for _, p := range pieces {
		var err error
		switch p.origin {
		case fromHole:
			err = w.writeZeros(p.size)
		case fromLayer:
			err = r.folder.copy(w, io.LimitReader(literals, p.size))
		default:
			err = r.aside.copyPiece(w, p, r.tree.reportProgress)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// extendFile adds a tail to a file, which must have offset bytes so far. It reads those first, for the digest.
func (r *restorer) extendFile(e entry, offset int64, writeTail func(holeWriter) error) (_ digest, err error) {
	// The file may have been made read-only.
	if err := r.folder.root.Chmod(e.Path, 0o600); err != nil {
		return digest{}, err
	}
	file, err := r.folder.open(e.Path, os.O_RDWR)
	if err != nil {
		return digest{}, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	size, err := file.seek(0, io.SeekEnd)
	if err != nil {
		return digest{}, err
	}
	if size != offset {
		return digest{}, fmt.Errorf("%q has %d bytes where its tail expects %d", e.Path, size, offset)
	}

	r.digester.reset(e.Size)
	if err := r.folder.copyRange(&r.digester, file, 0, offset, r.tree.reportProgress); err != nil {
		return digest{}, err
	}
	end := &sparseWriter{file: file, offset: offset}
	if err := writeTail(digestingWriter{file: end, digester: &r.digester}); err != nil {
		return digest{}, err
	}
	if err := end.finish(); err != nil {
		return digest{}, err
	}
	return r.digester.sum(), r.folder.setAttributes(e, file)
}

// digestingWriter tells a digester of all that it writes to a file.
type digestingWriter struct {
	file     *sparseWriter
	digester *digester
}

func (w digestingWriter) Write(p []byte) (int, error) {
	if _, err := w.digester.Write(p); err != nil {
		return 0, err
	}
	return w.file.Write(p)
}

func (w digestingWriter) writeZeros(count int64) error {
	if err := w.digester.writeZeros(count); err != nil {
		return err
	}
	return w.file.writeZeros(count)
}

// withhold restores a file that the tree skips out of sight, in case a higher layer has it as a source. withheldAs is
// where the lower layers' version is, or "".
func (r *restorer) withhold(e storedEntry, withheldAs string, content io.Reader) (digest, error) {
	isTail := e.offset != notAppended
	if (isTail && withheldAs == "") || r.aside.lacksSourceOf(e.pieces) {
		return digest{}, nil
	}
	name := withheldAs
	if !isTail {
		var err error
		if name, err = r.aside.newName(); err != nil {
			return digest{}, err
		}
	}
	r.aside.withheld[e.Path] = name
	e.Path = name
	return r.restoreFile(e, content)
}
