package store

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// SaveSandbox writes a version of the sandbox's record.
func (s *Store) SaveSandbox(ctx context.Context, record records.Sandbox) error {
	return saveVersion(ctx, s, s.Box(record.ID).prefix(kindRecords), record.Stamp, record)
}

// Record returns the newest version of the sandbox's record, or nil if it has none.
func (b Box) Record(ctx context.Context) (*records.Sandbox, error) {
	return retryIfSuperseded(func() (*records.Sandbox, error) {
		versions, err := b.store.list(ctx, b.prefix(kindRecords))
		if err != nil || len(versions) == 0 {
			return nil, err
		}
		return readJSON[*records.Sandbox](ctx, b.store, versions[0].key)
	})
}

// Claim gives a sandbox its name. Its record must be saved first.
func (s *Store) Claim(ctx context.Context, record records.Sandbox) error {
	key := namePrefix(record.Name) + safeID(record.ID)
	return s.put(ctx, key, strings.NewReader(record.Name+"\n"))
}

// claimHolder returns the id of the sandbox that a claim gives its name to.
func claimHolder(claim object) string { return path.Base(claim.key) }

// FindSandbox returns the record of the sandbox of that name.
func (s *Store) FindSandbox(ctx context.Context, name string) (records.Sandbox, error) {
	claims, err := s.list(ctx, namePrefix(name))
	if err != nil {
		return records.Sandbox{}, err
	}
	for _, claim := range claims {
		record, err := s.Box(claimHolder(claim)).Record(ctx)
		if err != nil {
			return records.Sandbox{}, err
		}
		if record != nil {
			return *record, nil
		}
	}
	return records.Sandbox{}, records.ErrNoSandbox(name)
}

// Sandboxes returns every sandbox's record, sorted by name. With an error, it returns those that it could read.
func (s *Store) Sandboxes(ctx context.Context) ([]records.Sandbox, error) {
	claims, err := s.list(ctx, namesPrefix)
	if err != nil {
		return nil, err
	}
	found, err := mapInParallel(claims, func(claim object) (*records.Sandbox, error) {
		return s.recordForListing(ctx, claim)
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

// recordForListing returns the record of the sandbox that holds a claim, or nil if it has none. A
// record that cannot be understood comes back in the error state, so that it hides no other.
func (s *Store) recordForListing(ctx context.Context, claim object) (*records.Sandbox, error) {
	id := claimHolder(claim)
	record, err := s.Box(id).Record(ctx)
	if err == nil {
		return record, nil
	}
	if sandbox.CodeOf(err) == "" { // The fault is the bucket's, and not this record's.
		return record, err
	}
	name, _ := ReadAll(s.open(ctx, claim.key)) // A row with no name still shows the error.
	return &records.Sandbox{
		ID:    id,
		Name:  strings.TrimSpace(string(name)),
		State: sandbox.Errored,
		Error: err.Error(),
	}, nil
}

// Erase removes all that the bucket has of a sandbox, and what was uploaded for it before a time.
// The record goes last, so that an erasure that was cut short can be found and finished.
func (s *Store) Erase(ctx context.Context, record records.Sandbox, uploadedBefore time.Time) error {
	box := s.Box(record.ID)
	if err := s.Ping(ctx); err != nil {
		return err
	}
	// Someone else may have uploaded for the name too. That is left for a sweep.
	isOldUpload := func(o object) bool {
		return o.modified.Before(uploadedBefore) && IsUploadOf(record.Owner, path.Base(o.key))
	}
	if err := s.eraseWhere(ctx, uploadPrefix(record.Name), isOldUpload); err != nil {
		return err
	}
	isNotRecord := func(o object) bool { return !strings.HasPrefix(o.key, box.prefix(kindRecords)) }
	if err := s.eraseWhere(ctx, box.root(), isNotRecord); err != nil {
		return err
	}
	isOwnClaim := func(claim object) bool { return claimHolder(claim) == box.id }
	if err := s.eraseWhere(ctx, namePrefix(record.Name), isOwnClaim); err != nil {
		return err
	}
	return s.eraseWhere(ctx, box.root(), func(object) bool { return true })
}

// eraseWhere is [Store.removeWhere], and also removes the folders that it leaves empty.
func (s *Store) eraseWhere(ctx context.Context, prefix string, unwanted func(object) bool) error {
	if err := s.removeWhere(ctx, prefix, unwanted); err != nil {
		return err
	}
	s.folder.removeLeftovers(prefix, time.Now().Add(modTimeMargin))
	return nil
}
