package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"os"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// Spool holds a blob, compressed, until it is whole and can be named by its checksum.
type Spool struct {
	file    *os.File
	encoder *zstd.Encoder
	sum     hash.Hash
}

var encoders = sync.Pool{New: func() any {
	// NewWriter fails only on an option that is not valid.
	encoder, _ := zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(256<<10),
		zstd.WithZeroFrames(true), // This tells an empty blob from an object that has lost its content.
	)
	return encoder
}}

// NewSpool starts an empty blob.
func NewSpool() (*Spool, error) {
	file, err := os.CreateTemp("", "respawn-")
	if err != nil {
		return nil, err
	}
	encoder, _ := encoders.Get().(*zstd.Encoder)
	encoder.Reset(file)
	spool := &Spool{file: file, encoder: encoder, sum: sha256.New()}
	// With no name, the file goes when it is closed or the process ends.
	err = os.Remove(file.Name())
	return spool, err
}

func (s *Spool) Write(p []byte) (int, error) { return io.MultiWriter(s.encoder, s.sum).Write(p) }

// Close discards the spool.
func (s *Spool) Close() error {
	s.encoder.Reset(nil)
	encoders.Put(s.encoder)
	return s.file.Close()
}

func (s *Spool) checksum() string { return hex.EncodeToString(s.sum.Sum(nil)) }

// save ends the blob and stores it.
func (s *Spool) save(ctx context.Context, store *Store, key string) error {
	if err := s.encoder.Close(); err != nil {
		return err
	}
	if _, err := s.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return store.put(ctx, key, s.file)
}
