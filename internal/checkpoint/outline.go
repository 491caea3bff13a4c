package checkpoint

import (
	"archive/tar"
	"errors"
	"io"
)

// WriteOutline reads a layer once, and writes one that has only the regular files which keep selects. Such a layer
// lists no folders, so it is only for reading.
//
// inspect is called with every entry that is not a deletion. It must read the content to its end, or fail.
func WriteOutline(
	w io.Writer, layer io.Reader, keep func(*tar.Header) bool, inspect func(*tar.Header, io.Reader) error,
) error {
	reader, err := NewReader(layer)
	if err != nil {
		return err
	}
	defer reader.Close()
	compressed, err := compress(w, 0)
	if err != nil {
		return err
	}
	outline := tar.NewWriter(compressed)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		var content io.Reader = reader
		if header.Typeflag == tar.TypeReg && keep(header) {
			if err := outline.WriteHeader(header); err != nil {
				return err
			}
			content = io.TeeReader(reader, outline)
		}
		if err := inspect(header, content); err != nil {
			return err
		}
	}
	if err := outline.Close(); err != nil {
		return err
	}
	return compressed.Close()
}
