package store

import (
	"context"
	"errors"
	"io"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// Run is the part of a store that has what one run has left, once its sandbox is gone.
type Run struct {
	store  *Store
	prefix string
}

// RunPart is one of the things that a run leaves.
type RunPart string

// The parts of a run.
const (
	RunPatch   RunPart = "patch"
	RunChanges RunPart = "changes" // the same as a comparison, for a three-way merge
	RunReply   RunPart = "reply"
)

// Run returns the part of the store for the run with a sandbox's name and a request id.
func (s *Store) Run(name, request string) Run {
	return Run{store: s, prefix: runsPrefix + hashed(name+"/"+request) + "/"}
}

func (r Run) receiptKey() string { return r.prefix + "receipt.json" }

// Save stores what write writes.
func (r Run) Save(ctx context.Context, part RunPart, write func(io.Writer) error) error {
	spool, err := NewSpool()
	if err != nil {
		return err
	}
	defer spool.Close()
	if err := write(spool); err != nil {
		return err
	}
	return spool.save(ctx, r.store, r.prefix+string(part))
}

// ErrNoRun is the error for a run that has left nothing, or is another's.
var ErrNoRun = sandbox.CodeNotFound.Errorf("there is no patch of that run; one is kept for 30 days")

// Open reads a part.
func (r Run) Open(ctx context.Context, part RunPart) (io.ReadCloser, error) {
	content, err := r.store.openBlob(ctx, r.prefix+string(part))
	if errors.Is(err, errMissing) {
		return nil, ErrNoRun
	}
	return content, err
}

// SaveRunReceipt records that a run is done. Its parts must be saved first.
func SaveRunReceipt[Result any](ctx context.Context, r Run, receipt records.RunReceipt[Result]) error {
	return writeJSON(ctx, r.store, r.receiptKey(), receipt)
}

// FindRunReceipt returns a run's receipt, or nil if it has none.
func FindRunReceipt[Result any](ctx context.Context, r Run) (*records.RunReceipt[Result], error) {
	receipt, err := readJSON[*records.RunReceipt[Result]](ctx, r.store, r.receiptKey())
	if errors.Is(err, errMissing) {
		return nil, nil
	}
	return receipt, err
}
