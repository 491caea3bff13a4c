package store

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// Spool holds a blob, compressed, until it is whole and can be named by its checksum.
type Spool struct {
	file    *os.File
	encoder *zstd.Encoder
	sum     hash.Hash
}

var encoders = sync.Pool{New: func() any {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(256<<10), zstd.WithZeroFrames(true)) // the options are valid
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
	return &Spool{file: file, encoder: encoder, sum: sha256.New()}, os.Remove(file.Name())
}

func (s *Spool) Write(p []byte) (int, error) { return io.MultiWriter(s.encoder, s.sum).Write(p) }

// Close discards the spool.
func (s *Spool) Close() error {
	s.encoder.Reset(nil)
	encoders.Put(s.encoder)
	return s.file.Close()
}

func (s *Spool) checksum() string { return hex.EncodeToString(s.sum.Sum(nil)) }

func (s *Spool) save(ctx context.Context, store *Store, key string) error {
	if err := s.encoder.Close(); err != nil {
		return err
	}
	if _, err := s.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return store.put(ctx, key, s.file)
}

// saveBlob stores what r holds under the key that its checksum gives.
func (s *Store) saveBlob(ctx context.Context, r io.Reader, key func(checksum string) string) (string, error) {
	spool, err := NewSpool()
	if err != nil {
		return "", err
	}
	defer spool.Close()
	if _, err := io.Copy(spool, r); err != nil {
		return "", err
	}
	return spool.checksum(), spool.save(ctx, s, key(spool.checksum()))
}

// blobReader tells a blob that is damaged from a bucket that fails.
type blobReader struct {
	key     string
	stored  *watched
	decoder *zstd.Decoder
	io.Closer
}

// watched remembers a reader's first failure, and how much it gave.
type watched struct {
	io.Reader
	err  error
	size int
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	w.size += n
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}

func (r blobReader) Read(p []byte) (int, error) {
	n, err := r.decoder.Read(p)
	ended := errors.Is(err, io.EOF) && r.stored.size > 0 // even an empty blob is stored as a frame
	if err != nil && !ended && r.stored.err == nil {
		err = fmt.Errorf("%s is %w", r.key, ErrDamaged)
	}
	return n, err
}

func (s *Store) openBlob(ctx context.Context, key string) (io.ReadCloser, error) {
	object, err := s.open(ctx, key)
	if err != nil {
		return nil, err
	}
	return decompress(key, object)
}

func decompress(key string, object io.ReadCloser) (io.ReadCloser, error) {
	stored := &watched{Reader: object}
	decoder, err := zstd.NewReader(stored, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true))
	return blobReader{key, stored, decoder, object}, err
}

// ReadAll reads and closes a blob that has just been opened.
func ReadAll(r io.ReadCloser, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// Upload stores what a client sends ahead of a request to the sandbox of that name, and returns its checksum.
func (s *Store) Upload(ctx context.Context, name string, r io.Reader) (string, error) {
	return s.saveBlob(ctx, r, func(checksum string) string { return uploadPrefix(name) + checksum })
}

// OpenUpload reads an upload.
func (s *Store) OpenUpload(ctx context.Context, name, checksum string) (io.ReadCloser, error) {
	r, err := s.openBlob(ctx, uploadPrefix(name)+safe(checksum))
	if errors.Is(err, errMissing) {
		return nil, sandbox.CodeNotFound.Errorf("what was uploaded for this request is gone; send the request anew")
	}
	return r, err
}

// ReplaceUpload stores other content under an upload's checksum, for one that held what must not be kept.
func (s *Store) ReplaceUpload(ctx context.Context, name, checksum string, r io.Reader) error {
	_, err := s.saveBlob(ctx, r, func(string) string { return uploadPrefix(name) + safe(checksum) })
	return err
}

// Adopt copies an upload to the sandbox's own files.
func (b Box) Adopt(ctx context.Context, name, checksum string) error {
	return b.store.copy(ctx, b.key(Files, checksum), uploadPrefix(name)+safe(checksum))
}

// Copy brings an object over from another sandbox.
func (b Box) Copy(ctx context.Context, from Box, kind Kind, id string) error {
	return b.store.copy(ctx, b.key(kind, id), from.key(kind, id))
}

// Open reads one of the sandbox's [Files] or [SetupLogs].
func (b Box) Open(ctx context.Context, kind Kind, id string) (io.ReadCloser, error) {
	return b.store.openBlob(ctx, b.key(kind, id))
}

// SaveSetupLog stores the output of a run of setup.
func (b Box) SaveSetupLog(ctx context.Context, run string, output io.Reader) error {
	_, err := b.store.saveBlob(ctx, output, func(string) string { return b.key(SetupLogs, run) })
	return err
}

// SaveTranscript stores a turn's events, a line of JSON each, and returns their checksum.
func (b Box) SaveTranscript(ctx context.Context, events *Spool) (string, error) {
	return events.checksum(), events.save(ctx, b.store, b.key(transcripts, events.checksum()))
}

// SaveEvents is [Box.SaveTranscript] for events that are in memory. It numbers them.
func (b Box) SaveEvents(ctx context.Context, events []sandbox.Event) (string, error) {
	spool, err := NewSpool()
	if err != nil {
		return "", err
	}
	defer spool.Close()
	for i, event := range events {
		event.Seq = i + 1
		if err := json.NewEncoder(spool).Encode(event); err != nil {
			return "", err
		}
	}
	return b.SaveTranscript(ctx, spool)
}

// OpenTranscript reads a transcript.
func (b Box) OpenTranscript(ctx context.Context, id string) (io.ReadCloser, error) {
	return b.store.openBlob(ctx, b.key(transcripts, id))
}

// CopyTranscript brings a turn's transcript over, if it is another sandbox's.
func (b Box) CopyTranscript(ctx context.Context, from Box, turn records.Turn) error {
	if from == b {
		return nil
	}
	return b.Copy(ctx, from, transcripts, turn.Transcript)
}

// Whole returns a turn with its prompt, reply and events, all in memory. [Box.ReadTranscript] holds none of them.
func (b Box) Whole(ctx context.Context, turn records.Turn) (sandbox.Turn, error) {
	r, err := b.OpenTranscript(ctx, turn.Transcript)
	if err != nil {
		return sandbox.Turn{}, err
	}
	defer r.Close()
	var events []sandbox.Event
	for decoder := json.NewDecoder(bufio.NewReader(r)); ; {
		var event sandbox.Event
		if err := decoder.Decode(&event); errors.Is(err, io.EOF) {
			return turn.WithEvents(events), nil
		} else if err != nil {
			return sandbox.Turn{}, err
		}
		events = append(events, event)
	}
}
