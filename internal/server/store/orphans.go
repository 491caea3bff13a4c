package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"
)

// An object or a volume is an orphan when a listing lacks what would refer to it. One listing proves
// nothing, since a folder may be away for a while, so each sweep keeps a ledger for the next.

// ledger has the time at which each suspect was first found.
type ledger struct {
	Since map[string]time.Time `json:"since"`
}

// confirmOrphans compares suspects with the ledger at a key, and brings that up to date. It returns
// the suspects that every sweep for at least grace has found, and reports whether others are waiting.
func (s *Store) confirmOrphans(
	ctx context.Context, ledgerKey string, suspects []string, grace time.Duration,
) (orphans []string, waiting bool, err error) {
	previous, err := readJSON[ledger](ctx, s, ledgerKey)
	if err != nil && !errors.Is(err, ErrDamaged) {
		return nil, false, err
	}
	now := time.Now().UTC()
	next := ledger{Since: map[string]time.Time{}}
	for _, name := range suspects {
		since, known := previous.Since[name]
		switch {
		case !known:
			next.Since[name] = now
		case now.Sub(since) < grace:
			next.Since[name] = since
		default:
			orphans = append(orphans, name)
		}
	}
	err = s.updateLedger(ctx, ledgerKey, previous, next)
	return orphans, len(next.Since) > 0, err
}

func (s *Store) updateLedger(ctx context.Context, key string, previous, next ledger) error {
	if maps.EqualFunc(previous.Since, next.Since, time.Time.Equal) {
		return nil
	}
	if len(next.Since) == 0 {
		return s.remove(ctx, key)
	}
	return writeJSON(ctx, s, key, next)
}

// ConfirmGone takes the ids of the sandboxes that have something on a host and no record, and
// returns those that have had none for at least grace.
func (s *Store) ConfirmGone(ctx context.Context, host string, ids []string, grace time.Duration) ([]string, error) {
	gone, _, err := s.confirmOrphans(ctx, orphansPrefix+hashed(host), ids, grace)
	return gone, err
}

// SweepOrphans removes old uploads and runs, and what is left of sandboxes that do not exist: a late write
// after a removal, or a creation that was cut short.
func (s *Store) SweepOrphans(ctx context.Context, grace time.Duration) error {
	claimKeys, err := s.claimKeysBySandbox(ctx)
	if err != nil {
		return err
	}
	suspects, err := s.suspectSandboxes(ctx, claimKeys)
	if err != nil {
		return err
	}
	orphans, _, err := s.confirmOrphans(ctx, orphansPrefix+"sandboxes", suspects, grace)
	if err != nil {
		return err
	}
	now := time.Now()
	for _, id := range orphans {
		if err := s.removeAll(ctx, claimKeys[id]); err != nil {
			return err
		}
		root := s.Box(id).root()
		if err := s.removeWhere(ctx, root, olderThan(grace, now)); err != nil {
			return err
		}
		s.folder.removeLeftovers(root, now.Add(modTimeMargin))
	}
	uploadsErr := s.removeWhere(ctx, uploadsPrefix, olderThan(uploadRetention, now))
	runsErr := s.removeWhere(ctx, runsPrefix, olderThan(receiptRetention, now))
	s.folder.removeLeftovers(uploadsPrefix, now.Add(-day))
	s.folder.removeLeftovers(runsPrefix, now.Add(-day))
	return errors.Join(uploadsErr, runsErr)
}

// claimKeysBySandbox returns the keys of all claims to names, by the id of the sandbox that holds them.
func (s *Store) claimKeysBySandbox(ctx context.Context) (map[string][]string, error) {
	claims, err := s.list(ctx, namesPrefix)
	if err != nil {
		return nil, err
	}
	keys := map[string][]string{}
	for _, claim := range claims {
		id := claimHolder(claim)
		keys[id] = append(keys[id], claim.key)
	}
	return keys, nil
}

// suspectSandboxes returns the ids that have a folder or a claim, and belong to no sandbox that exists.
func (s *Store) suspectSandboxes(ctx context.Context, claimKeys map[string][]string) ([]string, error) {
	ids, err := s.listFolders(ctx, sandboxesPrefix)
	if err != nil {
		return nil, err
	}
	for id := range claimKeys {
		ids = append(ids, id)
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)

	var suspects []string
	for _, id := range ids {
		hasClaim := len(claimKeys[id]) > 0
		exists, err := s.Box(id).exists(ctx, hasClaim)
		if err != nil {
			return nil, err
		}
		if !exists {
			suspects = append(suspects, id)
		}
	}
	return suspects, nil
}

// exists reports whether a sandbox has at least two of these: a claim to a name, a record and a
// conversation. A removal takes the conversations first, so a sandbox that has them and lacks
// another part is damaged, not removed.
func (b Box) exists(ctx context.Context, hasClaim bool) (bool, error) {
	versions, err := b.store.list(ctx, b.prefix(kindRecords))
	if err != nil {
		return false, err
	}
	hasRecord := len(versions) > 0
	if hasClaim && hasRecord {
		return true, nil
	}
	if !hasClaim && !hasRecord {
		return false, nil
	}
	conversations, err := b.store.list(ctx, b.prefix(kindConversations))
	return len(conversations) > 0, err
}
