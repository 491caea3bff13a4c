// Package store keeps respawn's records and objects in a bucket, which is a folder, S3 or GCS. It is
// part of the server. docs/bucket.md has the layout, and package records has the records' types.
//
// A [Store] is the whole bucket, and a [Box] is the part that belongs to one sandbox. An object that
// is missing or corrupt gives [ErrDamaged]. A bucket that fails or stalls gives an error with no
// [sandbox.Code], so the call is worth another try.
package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// Store is a bucket with one installation in it.
type Store struct {
	bucket *blob.Bucket
	// folder is set for a bucket that is a folder.
	folder *folder
	// uploader is set for a bucket on S3.
	uploader *s3Uploader
	// stallLimit is how long the bucket may make no progress on a call.
	stallLimit     time.Duration
	installationID string
	salt           atomic.Pointer[string]
	bytesWritten   atomic.Int64
}

// installation is the object that marks a bucket as respawn's.
type installation struct {
	ID string `json:"id"`
}

// Open opens a bucket by its URL, and makes it an installation if it is not one yet. The program
// must import the driver for any scheme but file.
func Open(ctx context.Context, bucketURL string) (*Store, error) {
	return openWithLimit(ctx, bucketURL, defaultStallLimit)
}

func openWithLimit(ctx context.Context, bucketURL string, stallLimit time.Duration) (*Store, error) {
	u, err := url.Parse(bucketURL)
	if err != nil || u.Scheme == "" {
		return nil, sandbox.CodeInvalid.Errorf("the bucket must be a URL: file:///path, s3://name or gs://name")
	}
	s := &Store{stallLimit: stallLimit}
	if err := s.connect(ctx, u); err != nil {
		return nil, fmt.Errorf("open the bucket %s: %w", u.Redacted(), err)
	}
	if err := s.loadInstallation(ctx); err != nil {
		return nil, fmt.Errorf("open the bucket %s: %w", u.Redacted(), err)
	}
	return s, nil
}

func (s *Store) connect(ctx context.Context, u *url.URL) error {
	if u.Scheme == "file" {
		folder, err := newFolder(u, s.stallLimit)
		if err != nil {
			return err
		}
		s.folder = folder
	}
	bucket, err := request(ctx, s.stallLimit, func(context.Context) (*blob.Bucket, error) {
		if s.folder != nil {
			return s.folder.openBucket()
		}
		// A driver may keep its context to renew credentials, so it does not get the request's.
		return blob.OpenBucket(ctx, u.String())
	})
	if err != nil {
		return err
	}
	retryGCSWrites(bucket)
	s.bucket = bucket
	s.uploader = newS3Uploader(bucket, s.stallLimit)
	return nil
}

// loadInstallation reads the installation's id, after storing one if the bucket has none.
func (s *Store) loadInstallation(ctx context.Context) error {
	found, err := readOrCreate(ctx, s, installationKey, installation{ID: records.NewID()[:8]})
	s.installationID = found.ID
	return err
}

// readOrCreate stores a value unless there is one by now. Workers that start together may all try, so it
// returns what is stored, whoever wrote it.
func readOrCreate[T any](ctx context.Context, s *Store, key string, value T) (T, error) {
	found, err := readJSON[T](ctx, s, key)
	if !errors.Is(err, errMissing) {
		return found, err
	}
	data, err := encodeJSON(value)
	if err != nil {
		return found, err
	}
	options := blob.WriterOptions{ContentType: "application/json", IfNotExist: true}
	err = s.upload(ctx, key, strings.NewReader(data), options)
	if err != nil && gcerrors.Code(err) != gcerrors.FailedPrecondition {
		return found, err
	}
	return readJSON[T](ctx, s, key)
}

// Close releases the bucket.
func (s *Store) Close() error {
	return perform(context.Background(), s.stallLimit, func(context.Context) error { return s.bucket.Close() })
}

// Installation tells this installation's containers from those of others on the same engine.
func (s *Store) Installation() string { return s.installationID }

// BytesWritten counts what has been stored since Open.
func (s *Store) BytesWritten() int64 { return s.bytesWritten.Load() }

// Ping fails if the bucket is not there. A folder that has gone lists as empty, so nothing is
// taken to be missing until this has passed.
func (s *Store) Ping(ctx context.Context) error {
	exists, err := s.exists(ctx, installationKey)
	if err != nil {
		return fmt.Errorf("the bucket cannot be reached: %w", err)
	}
	if !exists {
		return fmt.Errorf("the bucket cannot be reached: it has no %s", installationKey)
	}
	return nil
}

// probeSize is more than the little room that a full disk may have left.
const probeSize = 64 << 10

// Probe fails if the bucket takes no new object, as when it is full or read-only.
func (s *Store) Probe(ctx context.Context) error {
	if err := s.put(ctx, probeKey, bytes.NewReader(make([]byte, probeSize))); err != nil {
		return err
	}
	return s.remove(ctx, probeKey)
}
