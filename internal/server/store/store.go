// Package store keeps respawn's records and objects in a bucket. docs/bucket.md has the layout.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
	"golang.org/x/sync/errgroup"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// Format is the version of every JSON object that this code writes, and the newest that it reads.
const Format = 1

// parallel is how many small requests are made to the bucket at once.
const parallel = 16

// Store is a bucket with one installation in it.
type Store struct {
	bucket *blob.Bucket
	// local is set for a bucket that is a folder.
	local *folder
	// uploader is set for a bucket on S3.
	uploader *s3Uploader
	// stallLimit is how long the bucket may make no progress on a call.
	stallLimit   time.Duration
	installation string
	written      atomic.Int64
}

type installation struct {
	ID string `json:"id"`
}

const installationKey = "installation.json"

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
	err = s.connect(ctx, u)
	if err == nil {
		err = s.identify(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("open the bucket %s: %w", u.Redacted(), err)
	}
	return s, nil
}

func (s *Store) connect(ctx context.Context, u *url.URL) (err error) {
	if u.Scheme == "file" {
		if s.local, err = newFolder(u, s.stallLimit); err != nil {
			return err
		}
	}
	s.bucket, err = request(ctx, s.stallLimit, func(context.Context) (*blob.Bucket, error) {
		if s.local != nil {
			return s.local.openBucket()
		}
		// A driver may keep its context to renew credentials, so it does not get the request's.
		return blob.OpenBucket(ctx, u.String())
	})
	if err != nil {
		return err
	}
	retryGCSWrites(s.bucket)
	s.uploader = newS3Uploader(s.bucket, s.stallLimit)
	return nil
}

func (s *Store) identify(ctx context.Context) error {
	found, err := read[installation](ctx, s, installationKey)
	if errors.Is(err, errMissing) {
		// Workers that start together may both get here; each then takes what is stored.
		data, _ := encode(installation{ID: records.NewID()[:8]})
		options := blob.WriterOptions{ContentType: "application/json", IfNotExist: true}
		err = s.upload(ctx, installationKey, strings.NewReader(data), options)
		if err != nil && gcerrors.Code(err) != gcerrors.FailedPrecondition {
			return err
		}
		found, err = read[installation](ctx, s, installationKey)
	}
	s.installation = found.ID
	return err
}

// Close releases the bucket.
func (s *Store) Close() error {
	return perform(context.Background(), s.stallLimit, func(context.Context) error { return s.bucket.Close() })
}

// Installation tells this installation's containers from those of others on the same engine.
func (s *Store) Installation() string { return s.installation }

// BytesWritten counts what has been stored since Open.
func (s *Store) BytesWritten() int64 { return s.written.Load() }

// Ping fails if the bucket is not there. A folder that has gone lists as empty, so nothing is
// taken to be missing until this has passed.
func (s *Store) Ping(ctx context.Context) error {
	exists, err := s.exists(ctx, installationKey)
	if err == nil && !exists {
		err = errors.New("it has no " + installationKey)
	}
	if err != nil {
		return fmt.Errorf("the bucket cannot be reached: %w", err)
	}
	return nil
}

func (s *Store) exists(ctx context.Context, key string) (bool, error) {
	_, err := request(ctx, s.stallLimit, func(ctx context.Context) (*blob.Attributes, error) {
		return s.bucket.Attributes(ctx, key)
	})
	if isNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// ErrDamaged is in the chain of the error for an object that is missing or is not what was stored.
var ErrDamaged = &sandbox.Error{Code: sandbox.CodeFailed, Message: "damaged"}

var errMissing = fmt.Errorf("missing, so %w", ErrDamaged)

// open returns a reader that fails if the bucket stalls, however long its caller takes between reads.
func (s *Store) open(ctx context.Context, key string) (io.ReadCloser, error) {
	r, err := s.newReader(ctx, key)
	switch {
	case err == nil:
		return r, nil
	case !isNotFound(err):
		return nil, fmt.Errorf("the bucket cannot be read: %w", err)
	case key != installationKey:
		if err := s.Ping(ctx); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%s is %w", key, errMissing)
}

// put returns once the object is durable. If r fails, nothing is stored. The time that r takes does
// not count against the bucket.
func (s *Store) put(ctx context.Context, key string, r io.Reader) error {
	return s.upload(ctx, key, r, blob.WriterOptions{ContentType: "application/octet-stream"})
}

func (s *Store) copy(ctx context.Context, to, from string) error {
	r, err := s.open(ctx, from)
	if err != nil {
		return err
	}
	defer r.Close()
	return s.put(ctx, to, r)
}

func (s *Store) remove(ctx context.Context, objects ...object) error {
	_, err := inParallel(objects, func(o object) (struct{}, error) { return struct{}{}, s.removeOne(ctx, o.key) })
	return err
}

func (s *Store) removeOne(ctx context.Context, key string) error {
	err := perform(ctx, s.stallLimit, func(ctx context.Context) error { return s.bucket.Delete(ctx, key) })
	if err != nil && !isNotFound(err) {
		return fmt.Errorf("%s cannot be removed from the bucket: %w", key, err)
	}
	return nil
}

// removeWhere removes the objects under a prefix for which unwanted returns true.
func (s *Store) removeWhere(ctx context.Context, prefix string, unwanted func(object) bool) error {
	var doomed []object
	err := s.each(ctx, prefix, largestPage, func(o object) (bool, error) {
		if unwanted(o) {
			doomed = append(doomed, o)
		}
		return true, nil
	})
	if err != nil {
		return err
	}
	return s.remove(ctx, doomed...)
}

// inParallel calls f for each item. Once the bucket has stalled it starts no more calls, since each
// would wait as long again.
func inParallel[In, Out any](items []In, f func(In) (Out, error)) ([]Out, error) {
	results := make([]Out, len(items))
	var stalled atomic.Bool
	var group errgroup.Group
	group.SetLimit(parallel)
	for i, item := range items {
		group.Go(func() (err error) {
			if stalled.Load() {
				return nil
			}
			results[i], err = f(item)
			if errors.As(err, new(stalledError)) {
				stalled.Store(true)
			}
			return err
		})
	}
	return results, group.Wait()
}

// encode writes a value as a JSON object whose first field is the format.
func encode[T any](value T) (string, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf(`{"format":%d,%s`+"\n", Format, data[1:]), nil
}

func write[T any](ctx context.Context, s *Store, key string, value T) error {
	data, err := encode(value)
	if err != nil {
		return err
	}
	return s.put(ctx, key, strings.NewReader(data))
}

func read[T any](ctx context.Context, s *Store, key string) (value T, err error) {
	r, err := s.open(ctx, key)
	if err != nil {
		return value, err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err != nil {
		return value, fmt.Errorf("the bucket cannot be read: %w", err)
	}
	var head struct {
		Format int `json:"format"`
	}
	if json.Unmarshal(data, &head) == nil && head.Format > Format {
		return value, sandbox.CodeFailed.Errorf("%s has format %d, and this respawn reads up to %d: upgrade respawn",
			key, head.Format, Format)
	}
	if err := json.Unmarshal(data, &value); err != nil || head.Format == 0 {
		return value, fmt.Errorf("%s is %w", key, ErrDamaged)
	}
	return value, nil
}
