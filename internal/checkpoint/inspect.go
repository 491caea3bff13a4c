package checkpoint

import (
	"archive/tar"
	"errors"
	"io"
)

// Inspect calls visit with each entry of one layer of format 1 that adds or changes a path, and stops at the
// first error. It reads no more than limit bytes of unpacked data.
func Inspect(layer io.Reader, limit int64, visit func(*tar.Header) error) error {
	decoder, err := decompress(layer, 1)
	if err != nil {
		return err
	}
	defer decoder.Close()
	archive := tar.NewReader(io.LimitReader(decoder, limit))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return expectEnd(decoder)
		}
		if err != nil {
			return err
		}
		if header.PAXRecords[paxPieces] != "" || header.PAXRecords[paxSources] != "" {
			return errors.New("the layer is not of format 1")
		}
		isDeletion := header.PAXRecords[paxDelete] != "" && header.Size == 0
		if isDeletion {
			continue
		}
		if err := visit(header); err != nil {
			return err
		}
	}
}

// expectEnd refuses a layer that goes on after its tar, or after the limit, since that part was not inspected.
func expectEnd(layer io.Reader) error {
	n, err := layer.Read(make([]byte, 1))
	if n > 0 || !errors.Is(err, io.EOF) {
		return errors.New("the layer has data after its end")
	}
	return nil
}
