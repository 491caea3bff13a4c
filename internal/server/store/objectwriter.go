package store

import (
	"bytes"
	"context"
	"io"
	"time"

	"gocloud.dev/blob"
)

// discardWait is how long a failed write waits for what it wrote to be discarded. After that, the
// discarding goes on by itself.
const discardWait = 2 * time.Second

// objectWriter writes an object. Each of its methods is run as one call of a [transfer].
type objectWriter struct {
	// object is nil before it is opened, and after it is closed.
	object *blob.Writer
	// file is nil unless the bucket is a folder.
	file *durableFile
}

func (w *objectWriter) open(ctx context.Context, s *Store, key string, options *blob.WriterOptions) (err error) {
	switch {
	case s.folder != nil:
		w.file = s.folder.newFile(key, options)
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
		_ = w.object.Close() // With its context ended, this fails and stores nothing.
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
	if s.folder != nil && key != installationKey {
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
		last, err = readBlock(&block, r)
		if err != nil {
			return err
		}
	}
	if err := t.do(w.commit); err != nil {
		return cannotWrite(err)
	}
	s.bytesWritten.Add(size)
	return nil
}
