package store

import (
	"context"
	"errors"
	"io"

	"github.com/respawn/respawn/sandbox"
)

// Upload stores what a client sends ahead of a request to the sandbox of that name, and returns its checksum.
func (s *Store) Upload(ctx context.Context, name string, r io.Reader) (string, error) {
	return s.saveBlobByChecksum(ctx, r, func(checksum string) string { return uploadKey(name, checksum) })
}

// OpenUpload reads an upload.
func (s *Store) OpenUpload(ctx context.Context, name, checksum string) (io.ReadCloser, error) {
	r, err := s.openBlob(ctx, uploadKey(name, checksum))
	if errors.Is(err, errMissing) {
		return nil, sandbox.CodeNotFound.Errorf("what was uploaded for this request is gone; send the request anew")
	}
	return r, err
}

// ReplaceUpload stores other content under an upload's checksum, for one that held what must not be kept.
func (s *Store) ReplaceUpload(ctx context.Context, name, checksum string, r io.Reader) error {
	return s.saveBlob(ctx, uploadKey(name, checksum), r)
}

// CopyUpload copies an upload to the sandbox's own files.
func (b Box) CopyUpload(ctx context.Context, name, checksum string) error {
	return b.store.copy(ctx, b.key(Files, checksum), uploadKey(name, checksum))
}
