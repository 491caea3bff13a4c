package checkpoint

import (
	"archive/tar"
	"fmt"
	"io"
	"strconv"
)

// Write writes the layer, which will be known as id.
//
// A file that vanishes meanwhile is stored as deleted. One that shrinks while it is read is filled
// up with zeros, and the next layer puts it right. [Plan.Disturbed] tells of both.
func (p *Plan) Write(w io.Writer, id string) error {
	var size int64
	for _, c := range p.changes {
		size += c.Size
	}
	compressed, err := compress(w, size)
	if err != nil {
		return err
	}
	index, err := p.writeChanges(tar.NewWriter(compressed))
	if err != nil {
		compressed.Reset(io.Discard) // This stops the encoder without finishing the layer, as Close would.
		return err
	}
	p.tree.pruneIndexes(p.base)
	p.saveHashes()
	_ = p.tree.saveIndex(id, index) // A full disk must not stop a checkpoint.
	return compressed.Close()
}

// writeChanges writes every change and closes the archive. It returns the entries as they were stored.
func (p *Plan) writeChanges(archive *tar.Writer) ([]entry, error) {
	index := make([]entry, 0, len(p.changes))
	vanishedFirstNames := map[string]bool{}
	for _, c := range p.changes {
		if c.Kind == tar.TypeLink && vanishedFirstNames[c.Link] {
			// There is nothing to link to, so this name gets the content itself.
			c.Kind = tar.TypeReg
			c.Link = ""
		}
		stored, err := p.writeChange(archive, c)
		if err != nil {
			return nil, fmt.Errorf("pack %q: %w", c.Path, err)
		}
		if stored.Kind == kindDeleted && c.hardLinked {
			vanishedFirstNames[c.Path] = true
		}
		index = append(index, stored)
	}
	return index, archive.Close()
}

// writeChange returns the entry as it was stored, which is not what was planned if the file has changed since.
func (p *Plan) writeChange(archive *tar.Writer, c change) (entry, error) {
	if c.Kind != tar.TypeReg {
		return c.entry, archive.WriteHeader(c.header())
	}
	file, stat, err := p.folder.openRegular(c.Path)
	if err != nil {
		return entry{}, err
	}
	if file == nil {
		p.disturbance.record()
		deletion := deletionOf(c.Path)
		return deletion, archive.WriteHeader(deletion.header())
	}
	defer file.Close()

	sameAsScanned := stat.Ino == c.inode && stat.Ctim.Nano() == c.ctime
	if !sameAsScanned {
		p.disturbance.record()
	}
	cacheable := sameAsScanned && p.canCacheHash(c.scannedEntry)
	if p.mappedInodes()[c.inode] {
		p.storedMapped = true
	}
	c.Size = stat.Size
	c.ModTime = stat.Mtim.Nano()

	if err := p.writeFile(archive, file, c); err != nil {
		return entry{}, err
	}
	c.Hash = p.hasher.Sum128()
	p.disturbance.checkOpen(file.fd())
	if cacheable {
		p.rememberHash(c.scannedEntry, c.Hash)
	}
	return c.entry, nil
}

// writeFile stores a file, or only its tail if it has merely grown. Either way it leaves the hash of the whole file
// in p.hasher.
func (p *Plan) writeFile(archive *tar.Writer, file *descriptor, c change) error {
	content, offset, err := p.skipStoredPrefix(file, c)
	if err != nil {
		return err
	}
	header := c.header()
	if offset > 0 {
		header.Size -= offset
		header.PAXRecords = map[string]string{paxAppend: strconv.FormatInt(offset, 10)}
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	// The header has fixed the size, so a file that shrinks or grows from here on is padded or cut.
	padded := io.LimitReader(io.MultiReader(content, zeroReader{}), header.Size)
	return p.folder.copy(io.MultiWriter(archive, p.hasher), padded)
}

// skipStoredPrefix reads past the start of a file if that is just what the lower layers hold. It returns the
// content that is left to store, and its offset in the file. What was skipped is in p.hasher, and nothing else is.
func (p *Plan) skipStoredPrefix(file *descriptor, c change) (rest io.Reader, offset int64, err error) {
	p.hasher.Reset()
	content := p.contentOf(file)
	previous := c.previous
	mayBePrefix := previous != nil && previous.Kind == tar.TypeReg && previous.Size != 0 && previous.Size <= c.Size
	// No tail follows an install's file, so that the layers above an install can be used without it.
	if !mayBePrefix || previous.installed {
		return content, 0, nil
	}
	if err := p.folder.copy(p.hasher, io.LimitReader(content, previous.Size)); err != nil {
		return nil, 0, err
	}
	if p.hasher.Sum128() == previous.Hash {
		return content, previous.Size, nil
	}

	p.hasher.Reset()
	if err := file.rewind(); err != nil {
		return nil, 0, err
	}
	return p.contentOf(file), 0, nil // A filter may have read ahead, so it starts anew too.
}

// zeroReader reads zeros without end.
type zeroReader struct{}

func (zeroReader) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
