package store

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// saveVersion writes a version of a record and removes those that it supersedes.
func saveVersion[T records.Sandbox | records.Conversation](ctx context.Context, s *Store, prefix string, stamp records.Stamp, value T) error {
	key := prefix + stampName(stamp)
	if err := write(ctx, s, key, value); err != nil {
		return err
	}
	_ = s.removeWhere(ctx, prefix, func(o object) bool { return o.key > key }) // the next save removes what is left
	return nil
}

// superseded retries a read that a newer version overtook between the listing and the reading.
func superseded[T any](read func() (T, error)) (value T, err error) {
	for range 5 {
		if value, err = read(); !errors.Is(err, errMissing) {
			break
		}
	}
	return value, err
}

// Save writes a version of the sandbox's record.
func (s *Store) Save(ctx context.Context, record records.Sandbox) error {
	return saveVersion(ctx, s, s.Box(record.ID).prefix(sandboxRecords), record.Stamp, record)
}

// Record returns the newest version of the sandbox's record, or nil if it has none.
func (b Box) Record(ctx context.Context) (*records.Sandbox, error) {
	return superseded(func() (*records.Sandbox, error) {
		versions, err := b.store.list(ctx, b.prefix(sandboxRecords))
		if err != nil || len(versions) == 0 {
			return nil, err
		}
		return read[*records.Sandbox](ctx, b.store, versions[0].key)
	})
}

// Claim gives a sandbox its name. Its record must be saved first.
func (s *Store) Claim(ctx context.Context, record records.Sandbox) error {
	return s.put(ctx, namePrefix(record.Name)+safe(record.ID), strings.NewReader(record.Name+"\n"))
}

// Find returns the record of the sandbox of that name.
func (s *Store) Find(ctx context.Context, name string) (records.Sandbox, error) {
	claims, err := s.list(ctx, namePrefix(name))
	if err != nil {
		return records.Sandbox{}, err
	}
	for _, claim := range claims {
		record, err := s.Box(path.Base(claim.key)).Record(ctx)
		if err != nil {
			return records.Sandbox{}, err
		}
		if record != nil {
			return *record, nil
		}
	}
	return records.Sandbox{}, sandbox.CodeNotFound.Errorf("there is no sandbox %q; see: respawn ls", name)
}

// All returns every sandbox's record, by name. One that cannot be understood comes back in the
// error state, so that it hides no other.
func (s *Store) All(ctx context.Context) ([]records.Sandbox, error) {
	claims, err := s.list(ctx, namesPrefix)
	if err != nil {
		return nil, err
	}
	found, err := inParallel(claims, func(claim object) (*records.Sandbox, error) {
		record, err := s.Box(path.Base(claim.key)).Record(ctx)
		if sandbox.CodeOf(err) == "" {
			return record, err
		}
		name, _ := ReadAll(s.open(ctx, claim.key)) // a nameless row still shows the error
		return &records.Sandbox{ID: path.Base(claim.key), Name: strings.TrimSpace(string(name)), State: sandbox.Errored, Error: err.Error()}, nil
	})
	var all []records.Sandbox
	for _, record := range found {
		if record != nil {
			all = append(all, *record)
		}
	}
	slices.SortFunc(all, func(a, b records.Sandbox) int { return strings.Compare(a.Name, b.Name) })
	return all, err
}

// Erase removes all that the bucket has of a sandbox, and what was uploaded for it before a time.
// The record goes last, so that an erasure that was cut short can be found and finished.
func (s *Store) Erase(ctx context.Context, record records.Sandbox, uploadedBefore time.Time) error {
	box := s.Box(record.ID)
	if err := s.Ping(ctx); err != nil {
		return err
	}
	for _, part := range []struct {
		prefix   string
		unwanted func(object) bool
	}{
		{uploadPrefix(record.Name), func(o object) bool { return o.modified.Before(uploadedBefore) }},
		{box.root(), func(o object) bool { return !strings.HasPrefix(o.key, box.prefix(sandboxRecords)) }},
		{namePrefix(record.Name), func(o object) bool { return path.Base(o.key) == box.id }},
		{box.root(), func(object) bool { return true }},
	} {
		if err := s.removeWhere(ctx, part.prefix, part.unwanted); err != nil {
			return err
		}
		s.local.tidy(part.prefix, time.Now().Add(time.Second))
	}
	return nil
}

// SaveReceipt records that a request is done.
func SaveReceipt[Result any](ctx context.Context, b Box, request string, receipt records.Receipt[Result]) error {
	return write(ctx, b.store, b.key(receipts, hashed(request)), receipt)
}

// FindReceipt returns a request's receipt, or nil if it has none.
func FindReceipt[Result any](ctx context.Context, b Box, request string) (*records.Receipt[Result], error) {
	receipt, err := read[*records.Receipt[Result]](ctx, b.store, b.key(receipts, hashed(request)))
	if errors.Is(err, errMissing) {
		err = nil
	}
	return receipt, err
}
