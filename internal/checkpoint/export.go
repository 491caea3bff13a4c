package checkpoint

import (
	"archive/tar"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"strings"
)

// Opener opens a snapshot for one pass over it.
type Opener func(Snapshot) (reader *Reader, release func(), err error)

// Export writes one path of a snapshot as [Archive] would have. It returns [fs.ErrNotExist], having
// written nothing, if the snapshot has no such path.
func Export(w io.Writer, open Opener, snapshot Snapshot, source string) error {
	archive := tar.NewWriter(w)
	// outside has the names under source of files whose first name is elsewhere.
	outside := map[string][]string{}
	exists := false
	err := each(open, snapshot, func(header *tar.Header, content io.Reader) error {
		name, inside := under(source, header.Name)
		if !inside {
			return nil
		}
		exists, header.Name = true, name
		if header.Typeflag == tar.TypeLink {
			first := header.Linkname
			if header.Linkname, inside = under(source, first); !inside {
				outside[first] = append(outside[first], name)
				return nil
			}
		}
		return copyEntry(archive, header, content)
	})
	if err == nil && len(outside) > 0 {
		err = each(open, snapshot, func(header *tar.Header, content io.Reader) error {
			for _, name := range outside[header.Name] {
				header.Name = name
				if err := copyEntry(archive, header, content); err != nil {
					return err
				}
				header.Typeflag, header.Size, header.Linkname = tar.TypeLink, 0, cmp.Or(header.Linkname, name)
			}
			return nil
		})
	}
	if err != nil || !exists {
		return cmp.Or(err, fs.ErrNotExist)
	}
	return archive.Close()
}

// ReadFiles calls read with each regular file under a folder of a snapshot.
func ReadFiles(open Opener, snapshot Snapshot, folder string, read func(name string, size int64, content io.Reader) error) error {
	return each(open, snapshot, func(header *tar.Header, content io.Reader) error {
		if name, inside := under(folder, header.Name); inside && header.Typeflag == tar.TypeReg {
			return read(name, header.Size, content)
		}
		return nil
	})
}

func under(folder, name string) (relative string, ok bool) {
	switch folder {
	case top:
		return name, true
	case name:
		return top, true
	}
	return strings.CutPrefix(name, folder+"/")
}

func copyEntry(archive *tar.Writer, header *tar.Header, content io.Reader) error {
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}

func each(open Opener, snapshot Snapshot, visit func(*tar.Header, io.Reader) error) error {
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
		if err == nil {
			err = visit(header, reader)
		}
		if err != nil {
			return err
		}
	}
}
