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

// WriteVersions writes a layer that gives files under a folder their new versions. If earlier is not nil, it is a layer
// that this function wrote, and the new one has its entries too. Such a layer lists no folders, so it is only for
// reading.
func WriteVersions(w io.Writer, earlier io.Reader, folder string, files []changes.Change, blobs changes.Blobs) error {
	compressed, err := compress(w, 0)
	if err != nil {
		return err
	}
	v := versionWriter{archive: tar.NewWriter(compressed), earlier: &layerCursor{atEnd: true}, blobs: blobs}
	if earlier != nil {
		if v.earlier, err = openLayer(earlier, newListLimits()); err != nil {
			return err
		}
		defer v.earlier.close()
	}

	byPath := func(a, b changes.Change) int { return strings.Compare(string(a.Path), string(b.Path)) }
	for _, file := range slices.SortedFunc(slices.Values(files), byPath) {
		name := path.Join(folder, string(file.Path))
		if err := v.copyEarlier(func(earlier string) bool { return earlier < name }); err != nil {
			return err
		}
		if v.earlier.entry.Path == name {
			v.earlier.consumed = true
		}
		if err := v.add(name, file.To); err != nil {
			return err
		}
	}
	if err := v.copyEarlier(func(string) bool { return true }); err != nil {
		return err
	}
	if err := v.archive.Close(); err != nil {
		return err
	}
	return compressed.Close()
}

type versionWriter struct {
	archive *tar.Writer
	earlier *layerCursor
	blobs   changes.Blobs
}

// copyEarlier copies the earlier layer's next entries, for as long as their paths pass a test.
func (v versionWriter) copyEarlier(while func(path string) bool) error {
	for {
		if err := v.earlier.advanceIfConsumed(); err != nil {
			return err
		}
		if v.earlier.atEnd || !while(v.earlier.entry.Path) {
			return nil
		}
		v.earlier.consumed = true
		if err := v.archive.WriteHeader(v.earlier.entry.header()); err != nil {
			return err
		}
		if _, err := io.Copy(v.archive, v.earlier.archive); err != nil {
			return err
		}
	}
}

func (v versionWriter) add(name string, version changes.Version) error {
	switch version.Mode {
	case git.ModeFile:
		return v.blobs.WriteEntry(v.archive, entry{Path: name, Kind: tar.TypeReg, Mode: 0o644}.header(), version.Sum)
	case git.ModeExecutable:
		return v.blobs.WriteEntry(v.archive, entry{Path: name, Kind: tar.TypeReg, Mode: 0o755}.header(), version.Sum)
	case git.ModeSymlink:
		target, err := os.ReadFile(v.blobs.File(version.Sum))
		if err != nil {
			return err
		}
		return v.archive.WriteHeader(entry{Path: name, Kind: tar.TypeSymlink, Link: string(target)}.header())
	default:
		return v.archive.WriteHeader(deletionOf(name).header())
	}
}
