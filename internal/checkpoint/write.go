package checkpoint

import (
	"archive/tar"
	"fmt"
	"io"
	"strconv"

	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"
)

// Write writes the layer, which will be known as id.
//
// A file that vanishes meanwhile is stored as deleted. One that shrinks while it is read is filled
// up with zeros, and the next layer puts it right. [Plan.Disturbed] tells of both.
func (p *Plan) Write(w io.Writer, id string) error {
	compressed, err := p.newEncoder(w)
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
	_ = p.saveDelta(id, index)
	return compressed.Close()
}

// tarBlockSize is the least that the header of an entry takes.
const tarBlockSize = 512

func (p *Plan) newEncoder(w io.Writer) (*zstd.Encoder, error) {
	var contentSize int64
	for _, c := range p.changes {
		size := c.Size
		if c.recipe != nil {
			_, size = measurePieces(c.recipe.pieces)
		}
		contentSize += size
	}
	if len(p.sources) > 0 && contentSize < int64(len(p.changes))*tarBlockSize {
		return compressHeaders(w)
	}
	return compress(w, contentSize)
}

// writeChanges writes every change and closes the archive. It returns the entries as they were stored.
func (p *Plan) writeChanges(archive *tar.Writer) ([]entry, error) {
	if len(p.sources) > 0 {
		if err := writeManifest(archive, p.sources); err != nil {
			return nil, err
		}
	}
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
	if c.recipe != nil || c.storedPrefix != nil {
		cacheable = cacheable && c.cacheable
	}
	if p.mappedInodes()[c.inode] {
		p.storedMapped = true
	}
	c.Size = stat.Size
	c.ModTime = stat.Mtim.Nano()

	// What the plan has read is of no use if another file has taken the name.
	if stat.Ino != c.inode {
		c.recipe = nil
		c.storedPrefix = nil
	}
	var stored entry
	if c.recipe != nil {
		stored, err = p.writePieces(archive, file, c)
	} else {
		stored, err = p.writeFile(archive, file, c)
	}
	if err != nil {
		return entry{}, err
	}
	p.disturbance.checkOpen(file.fd())
	if cacheable {
		p.rememberHash(c.scannedEntry, stored.Hash)
	}
	return stored, nil
}

// writeFile stores a file, or only its tail if it has merely grown.
func (p *Plan) writeFile(archive *tar.Writer, file *descriptor, c change) (entry, error) {
	content, offset, err := p.skipStoredPrefix(file, c)
	if err != nil {
		return entry{}, err
	}
	header := c.header()
	if offset != notAppended {
		header.Size -= offset
		header.PAXRecords = map[string]string{paxAppend: strconv.FormatInt(offset, 10)}
	}
	if err := archive.WriteHeader(header); err != nil {
		return entry{}, err
	}
	// The header has fixed the size, so a file that shrinks or grows from here on is padded or cut.
	padded := io.LimitReader(io.MultiReader(content, zeroReader{}), header.Size)
	if err := p.folder.copy(io.MultiWriter(archive, &p.digester), padded); err != nil {
		return entry{}, err
	}
	return storedEntry{entry: c.entry, offset: offset}.indexed(p.digester.sum(), nil), nil
}

// skipStoredPrefix reads past the start of a file if that is just what the lower layers hold. It returns the content
// that is left to store, and its offset in the file or [notAppended]. p.digester has what was skipped, and no more.
func (p *Plan) skipStoredPrefix(file *descriptor, c change) (rest io.Reader, offset int64, err error) {
	p.digester.reset(c.Size)
	if !c.mayHaveGrown() {
		return p.contentOf(file), notAppended, nil
	}
	previous := c.previous
	if c.storedPrefix != nil {
		p.digester = *c.storedPrefix
		_, err := file.seek(previous.Size, io.SeekStart)
		return p.contentOf(file), previous.Size, err
	}
	content := p.contentOf(file)
	if err := p.folder.copy(&p.digester, io.LimitReader(content, previous.Size)); err != nil {
		return nil, 0, err
	}
	if p.digester.sum().hash == previous.Hash {
		return content, previous.Size, nil
	}

	p.digester.reset(c.Size)
	_, err = file.seek(0, io.SeekStart)
	return p.contentOf(file), notAppended, err // A filter may have read ahead, so it starts anew too.
}

// writePieces stores a file by its recipe, and reads only the chunks that the layer has to hold.
func (p *Plan) writePieces(archive *tar.Writer, file *descriptor, c change) (entry, error) {
	pieces := c.recipe.pieces
	list := encodePieces(pieces)
	size, literal := measurePieces(pieces)
	c.Size = size
	header := c.header()
	header.Size = int64(len(list)) + literal
	header.PAXRecords = map[string]string{paxPieces: "1"}
	if err := archive.WriteHeader(header); err != nil {
		return entry{}, err
	}
	if _, err := archive.Write(list); err != nil {
		return entry{}, err
	}
	content := c.recipe.digest
	if literal > 0 {
		if err := p.writeLiteralChunks(archive, file, c.recipe); err != nil {
			return entry{}, err
		}
		content = digestOfChunks(c.recipe.chunks)
	}
	return storedEntry{entry: c.entry, offset: notAppended, pieces: pieces}.indexed(content, p.sources), nil
}

// writeLiteralChunks hashes each chunk anew as it writes it. So the recipe ends up describing what was stored, even if
// the file has changed since the plan was made.
func (p *Plan) writeLiteralChunks(w io.Writer, file *descriptor, planned *recipe) error {
	hasher := xxh3.New()
	var offset int64
	next := 0
	for _, current := range planned.pieces {
		// A piece is a run of whole chunks.
		for end := offset + current.size; offset < end; next++ {
			part := &planned.chunks[next]
			if current.origin == fromLayer {
				hasher.Reset()
				if err := p.folder.copy(io.MultiWriter(w, hasher), p.contentOf(file.section(offset, part.Size))); err != nil {
					return err
				}
				part.Hash = hasher.Sum128()
			}
			offset += part.Size
		}
	}
	return nil
}

// zeroReader reads zeros without end.
type zeroReader struct{}

func (zeroReader) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
