package changes

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"
)

// Blobs is a temporary folder of contents, each under its sum. It keeps large files out of memory.
type Blobs struct{ dir string }

// NewBlobs makes an empty folder, which Close removes.
func NewBlobs() (Blobs, error) {
	dir, err := os.MkdirTemp("", "respawn-blobs-")
	return Blobs{dir: dir}, err
}

// Close removes the contents.
func (b Blobs) Close() { _ = os.RemoveAll(b.dir) }

// Scratch returns a folder for what else is to go when the contents do.
func (b Blobs) Scratch() string { return b.dir }

// File returns the name of the file that has a content. A sum that came from elsewhere can name no other file.
func (b Blobs) File(sum Sum) string {
	if !sum.isValid() {
		sum = "invalid"
	}
	return filepath.Join(b.dir, string(sum))
}

// Has reports whether a content is here.
func (b Blobs) Has(sum Sum) bool {
	_, err := os.Stat(b.File(sum))
	return err == nil
}

// Add stores a content.
func (b Blobs) Add(content io.Reader) (Sum, error) {
	file, err := os.CreateTemp(b.dir, "new-")
	if err != nil {
		return "", err
	}
	sum, copyErr := Hash(io.TeeReader(content, file))
	if err := errors.Join(copyErr, file.Close()); err != nil {
		return "", err
	}
	return sum, os.Rename(file.Name(), b.File(sum))
}

// Hash reads a content, and returns its sum.
func Hash(content io.Reader) (Sum, error) {
	hasher := xxh3.New()
	_, err := io.Copy(hasher, content)
	return SumOf(hasher.Sum128()), err
}

// Send writes the contents of versions as a tar, each once and named by its sum.
func (b Blobs) Send(w io.Writer, versions []Version) error {
	archive := tar.NewWriter(w)
	sent := map[Sum]bool{}
	for _, version := range versions {
		if !version.Exists() || sent[version.Sum] {
			continue
		}
		sent[version.Sum] = true
		if err := b.WriteEntry(archive, &tar.Header{Name: string(version.Sum), Mode: 0o644}, version.Sum); err != nil {
			return err
		}
	}
	return archive.Close()
}

// WriteEntry adds a content to a tar, under a header whose size it sets.
func (b Blobs) WriteEntry(archive *tar.Writer, header *tar.Header, sum Sum) error {
	file, err := os.Open(b.File(sum))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header.Size = info.Size()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}

// Receive stores the contents that [Blobs.Send] wrote for some versions.
func (b Blobs) Receive(r io.Reader, versions []Version) error {
	if err := b.addAll(r); err != nil {
		return err
	}
	for _, version := range versions {
		if version.Exists() && !b.Has(version.Sum) {
			return fmt.Errorf("the content %.40q did not arrive", version.Sum)
		}
	}
	return nil
}

func (b Blobs) addAll(r io.Reader) error {
	archive := tar.NewReader(r)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		sum, err := b.Add(archive)
		if err != nil {
			return err
		}
		if string(sum) != header.Name {
			return fmt.Errorf("the content %.40q was damaged on its way", header.Name)
		}
	}
}
