package store

import (
	"context"
	"errors"
	"time"

	"github.com/respawn/respawn/internal/pace"
)

// slowestCopy is the rate, in bytes a second, below which a copy inside the store is given up.
const slowestCopy = 4 << 20

var errEmptyCopy = errors.New("the copy is empty")

// copy returns once the copy is durable. It may be repeated.
//
// In a folder the copy is a hard link, so it has its source's modification time and looks older than it is. That time
// protects it from no tidying or sweep, so the caller must be a lifecycle operation of a sandbox that has a record.
func (s *Store) copy(ctx context.Context, to, from string) error {
	err := s.copyInStore(ctx, to, from)
	if err == nil {
		return nil
	}
	if ctx.Err() != nil || errors.As(err, new(stalledError)) {
		return cannotWrite(err)
	}
	// Stores refuse in many ways: S3 above 5 GB, a file system with no links, a look-alike of S3 with no copy at all.
	// Reading and writing works with all of them, and tells a missing source from a bucket that fails.
	return s.copyThroughWorker(ctx, to, from)
}

func (s *Store) copyThroughWorker(ctx context.Context, to, from string) error {
	r, err := s.open(ctx, from)
	if err != nil {
		return err
	}
	defer r.Close()
	return s.put(ctx, to, r)
}

func (s *Store) copyInStore(ctx context.Context, to, from string) error {
	if s.folder != nil {
		return perform(ctx, s.stallLimit, func(context.Context) error { return s.folder.link(to, from) })
	}
	return perform(ctx, s.stallLimit, func(ctx context.Context) error { return s.copyInCloud(ctx, to, from) })
}

func (s *Store) copyInCloud(ctx context.Context, to, from string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		s.watchCopy(ctx, from)
		cancel()
	}()
	if err := s.bucket.Copy(ctx, to, from, nil); err != nil {
		return err
	}
	// In S3 a copy is a write with one more header. A store that passes over the header writes no bytes, and succeeds.
	copied, err := s.bucket.Attributes(ctx, to)
	if err == nil && copied.Size == 0 {
		return errEmptyCopy
	}
	return err
}

// watchCopy stands in for the progress that a copy inside S3 or GCS does not show: each answer to a question about the
// source counts as some. It returns when ctx ends, or when the copy has taken longer than its size explains.
func (s *Store) watchCopy(ctx context.Context, from string) {
	start := time.Now()
	for pace.Sleep(ctx, s.stallLimit/4) == nil {
		source, err := s.bucket.Attributes(ctx, from)
		if err != nil {
			continue
		}
		reportProgress(ctx)
		allowed := s.stallLimit + time.Duration(source.Size/slowestCopy)*time.Second
		if time.Since(start) > allowed {
			return
		}
	}
}
