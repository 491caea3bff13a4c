package store

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/server/records"
)

// StoredInstall is what the bucket has of one install.
type StoredInstall struct {
	ID    string
	Bytes int64
	// WrittenAt is the time of its newest object.
	WrittenAt time.Time
	// Cached says that it has a record. One without is being stored, or is damaged, or is on its way out.
	Cached bool
	// Superseded says that a later install with the same key is cached.
	Superseded bool
	// PinnedBy has the ids of the sandboxes that refer to it.
	PinnedBy []string
}

// StoredInstalls returns all installs, oldest first.
func (s *Store) StoredInstalls(ctx context.Context) ([]StoredInstall, error) {
	installs, err := s.listInstalls(ctx)
	if err != nil || len(installs) == 0 {
		return nil, err
	}
	pins, err := s.installPins(ctx)
	for i := range installs {
		installs[i].PinnedBy = pins[installs[i].ID]
	}
	return installs, err
}

// listInstalls leaves out the pins, which take a listing for each sandbox.
func (s *Store) listInstalls(ctx context.Context) ([]StoredInstall, error) {
	objects, err := s.list(ctx, installsPrefix)
	if err != nil {
		return nil, err
	}
	byID := map[string]StoredInstall{}
	for _, o := range objects {
		if !belongsToInstall(o) {
			continue
		}
		install := byID[installIDOf(o)]
		install.ID = installIDOf(o)
		install.Bytes += o.size
		install.Cached = install.Cached || isInstallRecord(o)
		if o.modified.After(install.WrittenAt) {
			install.WrittenAt = o.modified
		}
		byID[install.ID] = install
	}
	oldestFirst := func(a, b StoredInstall) int {
		return cmp.Or(a.WrittenAt.Compare(b.WrittenAt), cmp.Compare(a.ID, b.ID))
	}
	installs := slices.SortedFunc(maps.Values(byID), oldestFirst)
	markSuperseded(installs)
	return installs, nil
}

func markSuperseded(installs []StoredInstall) {
	// The ids under one key differ only in their times.
	newestByKey := map[string]string{}
	for _, install := range installs {
		if key := records.InstallKeyOf(install.ID); install.Cached {
			newestByKey[key] = max(newestByKey[key], install.ID)
		}
	}
	for i, install := range installs {
		installs[i].Superseded = install.ID < newestByKey[records.InstallKeyOf(install.ID)]
	}
}

// installPins returns, by an install's id, those of the sandboxes that have a pin for it.
func (s *Store) installPins(ctx context.Context) (map[string][]string, error) {
	sandboxIDs, err := s.listFolders(ctx, sandboxesPrefix)
	if err != nil {
		return nil, err
	}
	listings, err := mapInParallel(sandboxIDs, func(id string) ([]object, error) {
		return s.list(ctx, s.Box(id).prefix(kindInstallPins))
	})
	pins := map[string][]string{}
	for i, listing := range listings {
		for _, pin := range listing {
			installID := path.Base(pin.key)
			pins[installID] = append(pins[installID], sandboxIDs[i])
		}
	}
	return pins, err
}

// MakeRoomInCache is [Store.EvictInstalls], but does nothing while the installs are within the limit.
func (s *Store) MakeRoomInCache(ctx context.Context, limit int64) error {
	installs, err := s.listInstalls(ctx)
	if err != nil || totalBytes(installs) <= limit {
		return err
	}
	return s.EvictInstalls(ctx, limit)
}

// EvictInstalls removes the installs that no new sandbox would get, and then the oldest, until all take no more than
// limit bytes. It removes none that a sandbox has pinned. Nothing else tells one that is being stored from one that was
// given up, so a sandbox must pin an install before it stores any of it.
func (s *Store) EvictInstalls(ctx context.Context, limit int64) error {
	now := time.Now()
	installs, err := s.StoredInstalls(ctx)
	if err != nil {
		return err
	}
	if err := s.evict(ctx, chooseEvicted(installs, limit, now)); err != nil {
		return err
	}
	s.folder.removeLeftovers(installsPrefix, now.Add(-day))
	return s.removeWhere(ctx, installHintsPrefix, olderThan(records.InstallLifetime, now))
}

// evict takes installs that seemed to have no pin out of the cache, and removes those that still have none.
//
// A sandbox writes its pin and then looks for the install's record. This removes the record and then looks for pins
// again. So whichever comes second sees what the other has done.
func (s *Store) evict(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	away, err := s.anySandboxIsAway(ctx)
	if err != nil || away {
		return err
	}
	if err := doInParallel(ids, func(id string) error { return s.Uncache(ctx, id) }); err != nil {
		return err
	}
	pins, err := s.installPins(ctx)
	if err != nil {
		return err
	}
	unpinned := slices.DeleteFunc(ids, func(id string) bool { return len(pins[id]) > 0 })
	return doInParallel(unpinned, func(id string) error { return s.DiscardInstall(ctx, id) })
}

// anySandboxIsAway reports whether a sandbox has a name and no folder, so that its pins cannot be seen. Either the
// folder comes back, or [Store.SweepOrphans] removes the name.
func (s *Store) anySandboxIsAway(ctx context.Context) (bool, error) {
	claimKeys, err := s.claimKeysBySandbox(ctx)
	if err != nil {
		return false, err
	}
	ids, err := s.listFolders(ctx, sandboxesPrefix)
	for _, id := range ids {
		delete(claimKeys, id)
	}
	return len(claimKeys) > 0, err
}

// chooseEvicted takes installs that are sorted oldest first.
func chooseEvicted(installs []StoredInstall, limit int64, now time.Time) (ids []string) {
	excess := totalBytes(installs) - limit
	var spare []StoredInstall
	for _, install := range installs {
		isNewest := install.Cached && !install.Superseded
		switch {
		case len(install.PinnedBy) > 0:
		case isNewest && now.Sub(install.WrittenAt) <= records.InstallLifetime:
			spare = append(spare, install)
		default:
			ids = append(ids, install.ID)
			excess -= install.Bytes
		}
	}
	for _, install := range spare {
		if excess <= 0 {
			break
		}
		ids = append(ids, install.ID)
		excess -= install.Bytes
	}
	return ids
}

func totalBytes(installs []StoredInstall) (total int64) {
	for _, install := range installs {
		total += install.Bytes
	}
	return total
}
