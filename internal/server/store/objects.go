package store

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"gocloud.dev/blob"
)

const (
	// blockSize is the most that one call reads from the bucket or writes to it.
	blockSize = 256 << 10
	// discardWait is how long a failed write waits for what it wrote to be discarded. After that, the
	// discarding goes on by itself.
	discardWait = 2 * time.Second
)

// objectReader reads an object. It has a buffer of its own, so that a read which was given up
// cannot write into the caller's.
type objectReader struct {
	transfer *transfer
	object   *blob.Reader
	buffer   []byte
	unread   []byte
	// err is what to return once unread is empty.
	err error
}

func (s *Store) newReader(ctx context.Context, key string) (*objectReader, error) {
	r := &objectReader{transfer: newTransfer(ctx, s.stallLimit)}
	err := r.transfer.do(func() (err error) {
		r.object, err = s.bucket.NewReader(r.transfer.ctx, key, nil)
		return err
	})
	if err != nil {
		_ = r.Close() // This releases an object that opens late.
		return nil, err
	}
	r.buffer = make([]byte, min(max(r.object.Size(), bytes.MinRead), blockSize))
	return r, nil
}

func (r *objectReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 && r.err == nil {
		var n int
		n, r.err = await(r.transfer, func() (int, error) { return r.object.Read(r.buffer) })
		r.unread = r.buffer[:n]
	}
	if len(r.unread) == 0 {
		return 0, r.err
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// Close never waits for the bucket.
func (r *objectReader) Close() error {
	r.transfer.end(func() {
		if r.object != nil {
			_ = r.object.Close() // It was only read, so nothing can be lost.
			r.object = nil
		}
	})
	return nil
}

// objectWriter writes an object. Its methods are the calls of a [transfer].
type objectWriter struct {
	// object is nil before it is opened, and after it is closed.
	object *blob.Writer
	// file is nil unless the bucket is a folder.
	file *durableFile
}

func (w *objectWriter) open(ctx context.Context, s *Store, key string, options *blob.WriterOptions) (err error) {
	switch {
	case s.local != nil:
		w.file = s.local.newFile(key, options)
	case s.uploader != nil:
		s.uploader.install(options)
	}
	w.object, err = s.bucket.NewWriter(ctx, key, options)
	return err
}

func (w *objectWriter) write(block []byte) error {
	if _, err := w.object.Write(block); err != nil {
		return err
	}
	return w.file.wrote(len(block))
}

func (w *objectWriter) commit() error {
	if err := w.file.sync(); err != nil {
		return err
	}
	object := w.object
	w.object = nil
	if err := object.Close(); err != nil {
		return err
	}
	return w.file.syncFolders()
}

// discard drops what was written. The context that the object was opened with must have ended.
func (w *objectWriter) discard() {
	if w.object != nil {
		_ = w.object.Close() // It fails, as is meant.
	}
}

// readBlock fills block from r, and reports whether r has ended.
func readBlock(block *bytes.Buffer, r io.Reader) (last bool, err error) {
	block.Reset()
	n, err := block.ReadFrom(io.LimitReader(r, blockSize))
	return n < blockSize, err
}

// upload stores what r holds. An error of r's is returned as it is.
func (s *Store) upload(ctx context.Context, key string, r io.Reader, options blob.WriterOptions) (err error) {
	var block bytes.Buffer
	last, err := readBlock(&block, r)
	if err != nil {
		return err
	}
	if s.local != nil && key != installationKey {
		// Writing to a folder that has gone would make it anew.
		if err := s.Ping(ctx); err != nil {
			return err
		}
	}
	options.BufferSize = uploadBufferSize(last)

	var w objectWriter
	t := newTransfer(ctx, s.stallLimit)
	defer func() {
		discarded := t.end(w.discard)
		if err != nil {
			select {
			case <-discarded:
			case <-time.After(min(discardWait, s.stallLimit)):
			}
		}
	}()
	if err := t.do(func() error { return w.open(t.ctx, s, key, &options) }); err != nil {
		return cannotWrite(err)
	}
	var size int64
	for {
		if err := t.do(func() error { return w.write(block.Bytes()) }); err != nil {
			return cannotWrite(err)
		}
		size += int64(block.Len())
		if last {
			break
		}
		if last, err = readBlock(&block, r); err != nil {
			return err
		}
	}
	if err := t.do(w.commit); err != nil {
		return cannotWrite(err)
	}
	s.written.Add(size)
	return nil
}

func cannotWrite(err error) error { return fmt.Errorf("the bucket cannot be written: %w", err) }
