package store

import (
	"bytes"
	"context"

	"gocloud.dev/blob"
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
	bufferSize := min(max(r.object.Size(), bytes.MinRead), blockSize)
	r.buffer = make([]byte, bufferSize)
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
