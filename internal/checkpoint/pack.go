package checkpoint

import (
	"archive/tar"
	"fmt"
	"io"
	"os"
	"path"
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
		compressed.Reset(io.Discard)
		return err
	}
	p.tree.prune(p.base)
	p.saveSightings()
	_ = writeCache(p.tree, id+indexSuffix, index) // a full disk must not stop a checkpoint
	return compressed.Close()
}

func (p *Plan) writeChanges(archive *tar.Writer) ([]entry, error) {
	index := make([]entry, 0, len(p.changes))
	vanished := map[string]bool{}
	for _, c := range p.changes {
		if c.Kind == tar.TypeLink && vanished[c.Link] {
			c.Kind, c.Link = tar.TypeReg, ""
		}
		stored, err := p.writeChange(archive, c)
		if err != nil {
			return nil, fmt.Errorf("pack %q: %w", c.Path, err)
		}
		if stored.Kind == deleted && c.shared {
			vanished[c.Path] = true
		}
		index = append(index, stored)
	}
	return index, archive.Close()
}

func (p *Plan) writeChange(archive *tar.Writer, c change) (entry, error) {
	if c.Kind != tar.TypeReg {
		return c.entry, archive.WriteHeader(c.header())
	}
	file, stat, err := p.folder.openRegular(c.Path)
	if err != nil {
		return entry{}, err
	}
	asScanned := file != nil && stat.Ino == c.inode && stat.Ctim.Nano() == c.changed
	if !asScanned {
		p.instant.missed.Store(true)
	}
	if file == nil {
		gone := entry{Path: c.Path, Kind: deleted}
		return gone, archive.WriteHeader(gone.header())
	}
	defer file.Close()
	trusted := asScanned && p.canTrust(c.found)
	p.storedMapped = p.storedMapped || p.mapped()[c.inode]
	c.Size, c.ModTime = stat.Size, stat.Mtim.Nano()

	header := c.header()
	content, offset, err := p.skipStored(file, c)
	if err != nil {
		return entry{}, err
	}
	if offset > 0 {
		header.Size -= offset
		header.PAXRecords = map[string]string{paxAppend: strconv.FormatInt(offset, 10)}
	}
	if err := archive.WriteHeader(header); err != nil {
		return entry{}, err
	}
	padded := io.LimitReader(io.MultiReader(content, zeros{}), header.Size)
	if err := p.folder.copy(io.MultiWriter(archive, p.hasher), padded); err != nil {
		return entry{}, err
	}
	c.Hash = p.hasher.Sum128()
	p.instant.recheck(int(*file))
	if trusted {
		p.sight(c.found)
	}
	return c.entry, nil
}

// skipStored reads past the start of a file if that is just what the layers under it hold.
func (p *Plan) skipStored(file *descriptor, c change) (rest io.Reader, offset int64, err error) {
	p.hasher.Reset()
	if c.was == nil || c.was.Kind != tar.TypeReg || c.was.Size == 0 || c.was.Size > c.Size {
		return p.filter(file), 0, nil
	}
	rest = p.filter(file)
	if err := p.folder.copy(p.hasher, io.LimitReader(rest, c.was.Size)); err != nil {
		return nil, 0, err
	}
	if p.hasher.Sum128() == c.was.Hash {
		return rest, c.was.Size, nil
	}
	p.hasher.Reset()
	err = file.rewind()
	return p.filter(file), 0, err
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// Archive writes a file or folder as a plain tar whose first entry, ".", is the source itself.
// skip, if set, leaves out paths under a folder.
func Archive(w io.Writer, source string, skip func(path string, isDir bool) bool) error {
	info, err := os.Lstat(source)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return archiveOne(w, source, info)
	}
	plan, err := Tree{Dir: source, Skip: skip}.Plan(nil)
	if err != nil {
		return err
	}
	defer plan.Close()
	_, err = plan.writeChanges(tar.NewWriter(w))
	return err
}

func archiveOne(w io.Writer, source string, info os.FileInfo) error {
	e := entry{Path: top, Kind: tar.TypeReg, Mode: uint32(info.Mode().Perm()), ModTime: info.ModTime().UnixNano(), Size: info.Size()}
	archive := tar.NewWriter(w)
	if info.Mode().Type() == os.ModeSymlink {
		target, err := os.Readlink(source)
		if err != nil {
			return err
		}
		e.Kind, e.Link = tar.TypeSymlink, target
		if err := archive.WriteHeader(e.header()); err != nil {
			return err
		}
		return archive.Close()
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a file, a folder or a link", path.Base(source))
	}
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := archive.WriteHeader(e.header()); err != nil {
		return err
	}
	if _, err := io.CopyN(archive, io.MultiReader(file, zeros{}), e.Size); err != nil {
		return err
	}
	return archive.Close()
}
