// Package store keeps respawn's records and objects in a bucket. docs/bucket.md has the layout.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
	"golang.org/x/sync/errgroup"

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
	local        *folder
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
	u, err := url.Parse(bucketURL)
	if err != nil || u.Scheme == "" {
		return nil, sandbox.CodeInvalid.Errorf("the bucket must be a URL: file:///path, s3://name or gs://name")
	}
	s := &Store{}
	if u.Scheme == "file" {
		s.local, s.bucket, err = openFolder(u)
	} else {
		s.bucket, err = blob.OpenBucket(ctx, bucketURL)
	}
	if err == nil {
		err = s.identify(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("open the bucket %s: %w", u.Redacted(), err)
	}
	return s, nil
}

func (s *Store) identify(ctx context.Context) error {
	found, err := read[installation](ctx, s, installationKey)
	if errors.Is(err, errMissing) {
		// Workers that start together may both get here; each then takes what is stored.
		data, _ := encode(installation{ID: NewID()[:8]})
		options := &blob.WriterOptions{ContentType: "application/json", IfNotExist: true}
		if err := s.putWith(ctx, installationKey, strings.NewReader(data), options); err != nil && gcerrors.Code(err) != gcerrors.FailedPrecondition {
			return err
		}
		found, err = read[installation](ctx, s, installationKey)
	}
	s.installation = found.ID
	return err
}

// Close releases the bucket.
func (s *Store) Close() error { return s.bucket.Close() }

// Installation tells this installation's containers from those of others on the same engine.
func (s *Store) Installation() string { return s.installation }

// BytesWritten counts what has been stored since Open.
func (s *Store) BytesWritten() int64 { return s.written.Load() }

// Ping fails if the bucket is not there. A folder that has gone lists as empty, so nothing is
// taken to be missing until this has passed.
func (s *Store) Ping(ctx context.Context) error {
	exists, err := s.bucket.Exists(ctx, installationKey)
	if err == nil && !exists {
		err = errors.New("it has no " + installationKey)
	}
	if err != nil {
		return fmt.Errorf("the bucket cannot be reached: %w", err)
	}
	return nil
}

// ErrDamaged is in the chain of the error for an object that is missing or is not what was stored.
var ErrDamaged = &sandbox.Error{Code: sandbox.CodeFailed, Message: "damaged"}

var errMissing = fmt.Errorf("missing, so %w", ErrDamaged)

func (s *Store) open(ctx context.Context, key string) (io.ReadCloser, error) {
	r, err := s.bucket.NewReader(ctx, key, nil)
	switch {
	case err == nil:
		return r, nil
	case gcerrors.Code(err) != gcerrors.NotFound:
		return nil, fmt.Errorf("the bucket cannot be read: %w", err)
	case key != installationKey:
		if err := s.Ping(ctx); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%s is %w", key, errMissing)
}

// put returns once the object is durable. If r fails, nothing is stored.
func (s *Store) put(ctx context.Context, key string, r io.Reader) error {
	if s.local != nil {
		if err := s.Ping(ctx); err != nil { // writing would make the folder anew
			return err
		}
	}
	return s.putWith(ctx, key, r, &blob.WriterOptions{ContentType: "application/octet-stream"})
}

func (s *Store) putWith(ctx context.Context, key string, r io.Reader, options *blob.WriterOptions) error {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	syncFile, syncFolders := s.local.durably(key, options)
	w, err := s.bucket.NewWriter(ctx, key, options)
	if err != nil {
		return fmt.Errorf("the bucket cannot be written: %w", err)
	}
	n, err := io.Copy(w, r)
	if err == nil {
		err = syncFile()
	}
	if err != nil {
		abort()
		_ = w.Close() // after the abort, this discards the object
		return err
	}
	if err := w.Close(); err != nil {
		return fmt.Errorf("the bucket cannot be written: %w", err)
	}
	s.written.Add(n)
	return syncFolders()
}

func (s *Store) copy(ctx context.Context, to, from string) error {
	r, err := s.open(ctx, from)
	if err != nil {
		return err
	}
	defer r.Close()
	return s.put(ctx, to, r)
}

// object is an item of a listing.
type object struct {
	key      string
	modified time.Time
}

// each visits the objects under a prefix in key order, until visit returns false.
func (s *Store) each(ctx context.Context, prefix string, firstPage int, visit func(object) (bool, error)) error {
	for token, size := blob.FirstPageToken, firstPage; len(token) > 0; size = min(10*size, 1000) {
		page, next, err := s.bucket.ListPage(ctx, token, size, &blob.ListOptions{Prefix: prefix})
		for tries := 0; s.local != nil && vanishedWhileListed(err) && tries < 20; tries++ {
			page, next, err = s.bucket.ListPage(ctx, token, size, &blob.ListOptions{Prefix: prefix})
		}
		if err != nil {
			return fmt.Errorf("the bucket cannot be listed: %w", err)
		}
		for _, item := range page {
			if strings.HasSuffix(item.Key, unfinished) {
				continue
			}
			if more, err := visit(object{item.Key, item.ModTime}); err != nil || !more {
				return err
			}
		}
		token = next
	}
	return nil
}

func (s *Store) list(ctx context.Context, prefix string) (objects []object, err error) {
	err = s.each(ctx, prefix, 1000, func(o object) (bool, error) {
		objects = append(objects, o)
		return true, nil
	})
	if err == nil && len(objects) == 0 {
		err = s.Ping(ctx)
	}
	// A folder's listing can interleave the keys of "a/" and "a-b/".
	slices.SortFunc(objects, func(a, b object) int { return strings.Compare(a.key, b.key) })
	return objects, err
}

func (s *Store) remove(ctx context.Context, objects ...object) error {
	_, err := inParallel(objects, func(o object) (struct{}, error) {
		if err := s.bucket.Delete(ctx, o.key); gcerrors.Code(err) != gcerrors.NotFound {
			return struct{}{}, err
		}
		return struct{}{}, nil
	})
	return err
}

// removeWhere removes the objects under a prefix for which unwanted returns true.
func (s *Store) removeWhere(ctx context.Context, prefix string, unwanted func(object) bool) error {
	var doomed []object
	err := s.each(ctx, prefix, 1000, func(o object) (bool, error) {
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

func inParallel[In, Out any](items []In, f func(In) (Out, error)) ([]Out, error) {
	results := make([]Out, len(items))
	var group errgroup.Group
	group.SetLimit(parallel)
	for i, item := range items {
		group.Go(func() (err error) {
			results[i], err = f(item)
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
		return value, sandbox.CodeFailed.Errorf("%s has format %d, and this respawn reads up to %d: upgrade respawn", key, head.Format, Format)
	}
	if err := json.Unmarshal(data, &value); err != nil || head.Format == 0 {
		return value, fmt.Errorf("%s is %w", key, ErrDamaged)
	}
	return value, nil
}
