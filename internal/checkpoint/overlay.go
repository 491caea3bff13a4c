package checkpoint

import (
	"archive/tar"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
)

// WriteOverlay writes a layer that gives files under a folder their new versions. If earlier is not nil, it is a layer
// that this function wrote, and the new one has its entries too. Such a layer lists no folders, so it is only for
// reading.
func WriteOverlay(w io.Writer, earlier io.Reader, folder string, files []changes.Change, blobs changes.Blobs) error {
	compressed, err := compress(w, 0)
	if err != nil {
		return err
	}
	o := overlay{archive: tar.NewWriter(compressed), earlier: &layerCursor{atEnd: true}, blobs: blobs}
	if earlier != nil {
		if o.earlier, err = openLayer(earlier); err != nil {
			return err
		}
		defer o.earlier.decoder.Close()
	}

	byPath := func(a, b changes.Change) int { return strings.Compare(string(a.Path), string(b.Path)) }
	for _, file := range slices.SortedFunc(slices.Values(files), byPath) {
		name := path.Join(folder, string(file.Path))
		if err := o.copyEarlier(func(earlier string) bool { return earlier < name }); err != nil {
			return err
		}
		if o.earlier.entry.Path == name {
			o.earlier.consumed = true
		}
		if err := o.add(name, file.To); err != nil {
			return err
		}
	}
	if err := o.copyEarlier(func(string) bool { return true }); err != nil {
		return err
	}
	if err := o.archive.Close(); err != nil {
		return err
	}
	return compressed.Close()
}

type overlay struct {
	archive *tar.Writer
	earlier *layerCursor
	blobs   changes.Blobs
}

// copyEarlier copies the earlier layer's next entries, for as long as their paths pass a test.
func (o overlay) copyEarlier(while func(path string) bool) error {
	for {
		if err := o.earlier.advanceIfConsumed(); err != nil {
			return err
		}
		if o.earlier.atEnd || !while(o.earlier.entry.Path) {
			return nil
		}
		o.earlier.consumed = true
		if err := o.archive.WriteHeader(o.earlier.entry.header()); err != nil {
			return err
		}
		if _, err := io.Copy(o.archive, o.earlier.archive); err != nil {
			return err
		}
	}
}

func (o overlay) add(name string, version changes.Version) error {
	switch version.Mode {
	case git.ModeFile:
		return o.blobs.WriteEntry(o.archive, entry{Path: name, Kind: tar.TypeReg, Mode: 0o644}.header(), version.Sum)
	case git.ModeExecutable:
		return o.blobs.WriteEntry(o.archive, entry{Path: name, Kind: tar.TypeReg, Mode: 0o755}.header(), version.Sum)
	case git.ModeSymlink:
		target, err := os.ReadFile(o.blobs.File(version.Sum))
		if err != nil {
			return err
		}
		return o.archive.WriteHeader(entry{Path: name, Kind: tar.TypeSymlink, Link: string(target)}.header())
	default:
		return o.archive.WriteHeader(deletionOf(name).header())
	}
}
