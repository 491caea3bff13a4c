package store

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"time"
)

// An object or a volume is an orphan when a listing lacks what would refer to it. One listing proves
// nothing, since a folder may be away for a while, so each sweep keeps a ledger for the next.

// ledger has the time at which each suspect was first found.
type ledger struct {
	Since map[string]time.Time `json:"since"`
}

// confirm returns those of the suspects that every look for at least grace has found, and reports
// whether any others remain.
func (s *Store) confirm(ctx context.Context, key string, suspects []string, grace time.Duration) (orphans []string, waiting bool, err error) {
	before, err := read[ledger](ctx, s, key)
	if err != nil && !errors.Is(err, ErrDamaged) {
		return nil, false, err
	}
	now, after := time.Now().UTC(), ledger{Since: map[string]time.Time{}}
	for _, name := range suspects {
		since, known := before.Since[name]
		switch {
		case !known:
			after.Since[name] = now
		case now.Sub(since) < grace:
			after.Since[name] = since
		default:
			orphans = append(orphans, name)
		}
	}
	switch {
	case maps.EqualFunc(before.Since, after.Since, time.Time.Equal):
		return orphans, len(after.Since) > 0, nil
	case len(after.Since) == 0:
		return orphans, false, s.remove(ctx, object{key: key})
	}
	return orphans, true, write(ctx, s, key, after)
}

// ConfirmGone takes the ids of the sandboxes that have something on a host and no record, and
// returns those that have had none for at least grace.
func (s *Store) ConfirmGone(ctx context.Context, host string, ids []string, grace time.Duration) ([]string, error) {
	gone, _, err := s.confirm(ctx, orphansPrefix+hashed(host), ids, grace)
	return gone, err
}

// SweepOrphans removes old uploads, and what is left of sandboxes that do not exist: a late write
// after a removal, or a creation that was cut short.
func (s *Store) SweepOrphans(ctx context.Context, grace time.Duration) error {
	claims, err := s.list(ctx, namesPrefix)
	if err != nil {
		return err
	}
	ids, err := s.folders(ctx, sandboxesPrefix)
	if err != nil {
		return err
	}
	claimsOf := map[string][]object{}
	for _, claim := range claims {
		id := path.Base(claim.key)
		claimsOf[id], ids = append(claimsOf[id], claim), append(ids, id)
	}
	var suspects []string
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		exists, err := s.Box(id).exists(ctx, claimsOf[id] != nil)
		if err != nil {
			return err
		}
		if !exists {
			suspects = append(suspects, id)
		}
	}
	orphans, _, err := s.confirm(ctx, orphansPrefix+"sandboxes", suspects, grace)
	if err != nil {
		return err
	}
	now := time.Now()
	for _, id := range orphans {
		root := s.Box(id).root()
		if err := s.remove(ctx, claimsOf[id]...); err != nil {
			return err
		}
		if err := s.removeWhere(ctx, root, func(o object) bool { return now.Sub(o.modified) > grace }); err != nil {
			return err
		}
		s.local.tidy(root, now.Add(time.Second))
	}
	defer s.local.tidy(uploadsPrefix, now.Add(-day))
	return s.removeWhere(ctx, uploadsPrefix, func(o object) bool { return now.Sub(o.modified) > uploadLife })
}

// exists reports whether a sandbox has two of its name, its record and a conversation. A removal
// takes the conversations first, so one that has them and lacks another part is damaged, not removed.
func (b Box) exists(ctx context.Context, named bool) (bool, error) {
	versions, err := b.store.list(ctx, b.prefix(sandboxRecords))
	if recorded := len(versions) > 0; err != nil || recorded == named {
		return named, err
	}
	threads, err := b.store.list(ctx, b.prefix(conversations))
	return len(threads) > 0, err
}
