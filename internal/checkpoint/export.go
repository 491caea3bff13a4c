package checkpoint

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"strings"
)

// Export writes one path of a snapshot as [Archive] would have. It returns [fs.ErrNotExist], having
// written nothing, if the snapshot has no such path.
func Export(w io.Writer, open Opener, snapshot Snapshot, source string) error {
	x := &exporter{archive: tar.NewWriter(w), source: source, linksToOutside: map[string][]string{}}
	if err := EachEntry(open, snapshot, x.copyIfInside); err != nil {
		return err
	}
	if !x.sourceExists {
		return fs.ErrNotExist
	}
	if len(x.linksToOutside) > 0 {
		if err := EachEntry(open, snapshot, x.copyIfLinkedTo); err != nil {
			return err
		}
	}
	return x.archive.Close()
}

// exporter copies the entries at and under one path of a snapshot into a plain tar.
type exporter struct {
	archive      *tar.Writer
	source       string
	sourceExists bool
	// linksToOutside has, for each file whose first name is outside source, its other names that are inside.
	// The content is stored under the first name, so it takes a second pass to export these.
	linksToOutside map[string][]string
}

// copyIfInside is the first pass. It copies an entry that is inside source, under its name relative to source.
func (x *exporter) copyIfInside(header *tar.Header, content io.Reader) error {
	name, inside := relativeTo(x.source, header.Name)
	if !inside {
		return nil
	}
	x.sourceExists = true
	header.Name = name
	if header.Typeflag == tar.TypeLink {
		target, targetInside := relativeTo(x.source, header.Linkname)
		if !targetInside {
			x.linksToOutside[header.Linkname] = append(x.linksToOutside[header.Linkname], name)
			return nil
		}
		header.Linkname = target
	}
	return x.copyEntry(header, content)
}

// copyIfLinkedTo is the second pass. Of the names inside source for a file outside it, the first gets the content,
// and the others become links to that one.
func (x *exporter) copyIfLinkedTo(header *tar.Header, content io.Reader) error {
	for _, name := range x.linksToOutside[header.Name] {
		header.Name = name
		if err := x.copyEntry(header, content); err != nil {
			return err
		}
		header.Typeflag = tar.TypeLink
		header.Size = 0
		if header.Linkname == "" {
			header.Linkname = name
		}
	}
	return nil
}

func (x *exporter) copyEntry(header *tar.Header, content io.Reader) error {
	if err := x.archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(x.archive, content)
	return err
}

// relativeTo returns name as seen from folder, and reports whether it is at or under folder.
func relativeTo(folder, name string) (relative string, inside bool) {
	switch folder {
	case topPath:
		return name, true
	case name:
		return topPath, true
	}
	return strings.CutPrefix(name, folder+"/")
}

// ErrEnough is how a visitor ends [EachEntry] early. It is no failure.
var ErrEnough = errors.New("no more entries are needed")

// EachEntry makes one pass over a snapshot, and stops at the first error.
func EachEntry(open Opener, snapshot Snapshot, visit func(*tar.Header, io.Reader) error) error {
	reader, release, err := open(snapshot)
	if err != nil {
		return err
	}
	defer release()
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		err = visit(header, reader)
		if errors.Is(err, ErrEnough) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
