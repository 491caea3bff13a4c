package store

import (
	"context"
	"fmt"
	"io"

	"gocloud.dev/blob"

	"github.com/respawn/respawn/sandbox"
)

// blockSize is the most that one call reads from the bucket or writes to it.
const blockSize = 256 << 10

// ErrDamaged is in the chain of the error for an object that is missing or is not what was stored.
var ErrDamaged = &sandbox.Error{Code: sandbox.CodeFailed, Message: "damaged"}

// errMissing is the kind of [ErrDamaged] for an object that a reachable bucket does not have.
var errMissing = fmt.Errorf("missing, so %w", ErrDamaged)

func cannotRead(err error) error { return fmt.Errorf("the bucket cannot be read: %w", err) }

func cannotWrite(err error) error { return fmt.Errorf("the bucket cannot be written: %w", err) }

func (s *Store) exists(ctx context.Context, key string) (bool, error) {
	_, err := request(ctx, s.stallLimit, func(ctx context.Context) (*blob.Attributes, error) {
		return s.bucket.Attributes(ctx, key)
	})
	if isNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, nil
}

// open returns a reader that fails if the bucket stalls, however long its caller takes between reads.
func (s *Store) open(ctx context.Context, key string) (io.ReadCloser, error) {
	r, err := s.newReader(ctx, key)
	if err == nil {
		return r, nil
	}
	if !isNotFound(err) {
		return nil, cannotRead(err)
	}
	// The object counts as missing only if the bucket itself is still there.
	if key != installationKey {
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

func (s *Store) remove(ctx context.Context, key string) error {
	err := perform(ctx, s.stallLimit, func(ctx context.Context) error { return s.bucket.Delete(ctx, key) })
	if err != nil && !isNotFound(err) {
		return fmt.Errorf("%s cannot be removed from the bucket: %w", key, err)
	}
	return nil
}

func (s *Store) removeAll(ctx context.Context, keys []string) error {
	return doInParallel(keys, func(key string) error { return s.remove(ctx, key) })
}

// removeWhere removes the objects under a prefix for which unwanted returns true.
func (s *Store) removeWhere(ctx context.Context, prefix string, unwanted func(object) bool) error {
	var keys []string
	err := s.eachObject(ctx, prefix, largestPage, func(o object) (bool, error) {
		if unwanted(o) {
			keys = append(keys, o.key)
		}
		return true, nil
	})
	if err != nil {
		return err
	}
	return s.removeAll(ctx, keys)
}
