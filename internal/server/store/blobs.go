package store

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

// A blob is an object that the store compresses: a transcript, an upload, a spec's file or setup's output.

// saveBlob stores what r holds under a key.
func (s *Store) saveBlob(ctx context.Context, key string, r io.Reader) error {
	_, err := s.saveBlobByChecksum(ctx, r, func(string) string { return key })
	return err
}

// saveBlobByChecksum stores what r holds under the key that keyFor gives, and returns its checksum.
func (s *Store) saveBlobByChecksum(ctx context.Context, r io.Reader, keyFor func(string) string) (string, error) {
	spool, err := NewSpool()
	if err != nil {
		return "", err
	}
	defer spool.Close()
	if _, err := io.Copy(spool, r); err != nil {
		return "", err
	}
	checksum := spool.checksum()
	err = spool.save(ctx, s, keyFor(checksum))
	return checksum, err
}

func (s *Store) openBlob(ctx context.Context, key string) (io.ReadCloser, error) {
	object, err := s.open(ctx, key)
	if err != nil {
		return nil, err
	}
	return newBlobReader(key, object)
}

// blobReader decompresses a blob, and tells one that is damaged from a bucket that fails.
type blobReader struct {
	key     string
	source  *trackedReader
	decoder *zstd.Decoder
	io.Closer
}

func newBlobReader(key string, object io.ReadCloser) (io.ReadCloser, error) {
	source := &trackedReader{reader: object}
	decoder, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true))
	return blobReader{key: key, source: source, decoder: decoder, Closer: object}, err
}

func (r blobReader) Read(p []byte) (int, error) {
	n, err := r.decoder.Read(p)
	if err == nil || r.source.failed {
		return n, err
	}
	// Even an empty blob is stored as a frame, so an object with no bytes is damaged.
	if errors.Is(err, io.EOF) && r.source.bytesRead > 0 {
		return n, err
	}
	return n, fmt.Errorf("%s is %w", r.key, ErrDamaged)
}

// trackedReader remembers how much a reader gave, and whether it failed.
type trackedReader struct {
	reader    io.Reader
	bytesRead int
	failed    bool
}

func (t *trackedReader) Read(p []byte) (int, error) {
	n, err := t.reader.Read(p)
	t.bytesRead += n
	if err != nil && !errors.Is(err, io.EOF) {
		t.failed = true
	}
	return n, err
}

// ReadAll reads and closes a blob that has just been opened.
func ReadAll(r io.ReadCloser, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// Open reads one of the sandbox's [Files] or [SetupLogs].
func (b Box) Open(ctx context.Context, kind Kind, id string) (io.ReadCloser, error) {
	return b.store.openBlob(ctx, b.key(kind, id))
}

// SaveSetupLog stores the output of a run of setup.
func (b Box) SaveSetupLog(ctx context.Context, run string, output io.Reader) error {
	return b.store.saveBlob(ctx, b.key(SetupLogs, run), output)
}

// SaveServerLog stores what the servers of a run of setup have printed, in place of what was stored before.
func (b Box) SaveServerLog(ctx context.Context, run string, output io.Reader) error {
	return b.store.saveBlob(ctx, b.serverLogKey(run), output)
}

// OpenServerLog reads what [Box.SaveServerLog] stored.
func (b Box) OpenServerLog(ctx context.Context, run string) (io.ReadCloser, error) {
	return b.store.openBlob(ctx, b.serverLogKey(run))
}
