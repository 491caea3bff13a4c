package store

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// Upload stores what a client sends ahead of a request to the sandbox of that name, and returns its checksum.
func (s *Store) Upload(ctx context.Context, name string, r io.Reader) (string, error) {
	return s.UploadAs(ctx, records.Owner{}, name, r)
}

// UploadAs is [Store.Upload] for the holder of a token. The checksum that a user gets has a mark in place of its first
// digits. So two users' uploads never share a key, and [IsUploadOf] needs no read to tell whose one is.
func (s *Store) UploadAs(ctx context.Context, uploader records.Owner, name string, r io.Reader) (string, error) {
	mark := uploadMark(uploader)
	marked := func(checksum string) string { return mark + checksum[len(mark):] }
	keyFor := func(checksum string) string { return uploadKey(name, marked(checksum)) }
	checksum, err := s.saveBlobByChecksum(ctx, r, keyFor)
	if err != nil {
		return "", err
	}
	return marked(checksum), nil
}

// uploadMark is "" for a token that may read every upload.
func uploadMark(uploader records.Owner) string {
	if !uploader.Restricted {
		return ""
	}
	return hashed(uploader.Name)[:16]
}

// IsUploadOf reports whether the holder of a token may read or use the upload with a checksum.
func IsUploadOf(holder records.Owner, checksum string) bool {
	return strings.HasPrefix(checksum, uploadMark(holder))
}

// ErrNoUpload is the error for an upload that is not there, or is another's.
var ErrNoUpload = sandbox.CodeNotFound.Errorf("what was uploaded for this request is gone; send the request anew")

// OpenUpload reads an upload.
func (s *Store) OpenUpload(ctx context.Context, name, checksum string) (io.ReadCloser, error) {
	r, err := s.openBlob(ctx, uploadKey(name, checksum))
	if errors.Is(err, errMissing) {
		return nil, ErrNoUpload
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
