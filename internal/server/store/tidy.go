package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/server/records"
)

// TidyOptions says what a sandbox keeps.
type TidyOptions struct {
	// Keep is how many checkpoints of each cause are kept, or 0 for all.
	Keep int
	// SpareSince is the time from which whatever was written stays, since a live turn may be about to refer to it.
	SpareSince time.Time
	// Grace is how long an object must have been found unneeded before it is removed.
	Grace time.Duration
}

// tidyReport is what a sandbox's last tidying leaves for [Box.NeedsTidying].
type tidyReport struct {
	At   time.Time `json:"at"`
	Keep int       `json:"keep"`
	// Waiting says that some objects were found unneeded too recently to be removed.
	Waiting bool `json:"waiting,omitempty"`
}

func (b Box) tidyReportKey() string { return b.root() + "tidied.json" }
func (b Box) ledgerKey() string     { return b.root() + "orphans.json" }

// Tidy thins a sandbox's checkpoints and removes the objects that nothing refers to. No other
// operation may run meanwhile.
func (b Box) Tidy(ctx context.Context, record records.Sandbox, t TidyOptions) error {
	now := time.Now()
	kept, err := b.thinCheckpoints(ctx, t, now)
	if err != nil {
		return err
	}
	refs, err := b.findReferences(ctx, record, kept)
	if err != nil {
		return err
	}
	suspects, err := b.unreferencedKeys(ctx, refs, t, now)
	if err != nil {
		return err
	}
	orphans, waiting, err := b.store.confirmOrphans(ctx, b.ledgerKey(), suspects, t.Grace)
	if err != nil {
		return err
	}
	if err := b.store.removeAll(ctx, orphans); err != nil {
		return err
	}
	b.store.folder.removeLeftovers(b.root(), now.Add(-day))

	// The report is written even if old receipts could not be removed.
	receiptsErr := b.store.removeWhere(ctx, b.prefix(kindReceipts), olderThan(receiptRetention, now))
	reportErr := writeJSON(ctx, b.store, b.tidyReportKey(), tidyReport{At: now, Keep: t.Keep, Waiting: waiting})
	return errors.Join(receiptsErr, reportErr)
}

// thinCheckpoints removes the records of the checkpoints that are not worth keeping, and returns the others.
func (b Box) thinCheckpoints(ctx context.Context, t TidyOptions, now time.Time) ([]records.Checkpoint, error) {
	all, err := b.Checkpoints(ctx)
	if err != nil {
		return nil, err
	}
	firstSpared := slices.IndexFunc(all, func(c records.Checkpoint) bool { return !c.CreatedAt.Before(t.SpareSince) })
	if firstSpared < 0 {
		firstSpared = len(all)
	}
	kept := slices.Concat(Thin(all[:firstSpared], t.Keep, now), all[firstSpared:])

	unwanted := map[string]bool{}
	for _, c := range all {
		unwanted[b.checkpointKey(c.ID)] = true
	}
	for _, c := range kept {
		delete(unwanted, b.checkpointKey(c.ID))
	}
	err = b.store.removeWhere(ctx, b.prefix(kindCheckpoints), func(o object) bool { return unwanted[o.key] })
	return kept, err
}

// referencedKinds are the kinds of object that are kept only while a record refers to them.
var referencedKinds = []Kind{
	kindConversations, kindTurns, kindLive, kindFillings, kindInstallPins,
	Workspace, Sessions, kindTranscripts, Files, SetupLogs,
}

// unreferencedKeys returns the objects that nothing refers to, less those that are too new to judge.
func (b Box) unreferencedKeys(ctx context.Context, refs references, t TidyOptions, now time.Time) ([]string, error) {
	var keys []string
	for _, kind := range referencedKinds {
		spareSince := t.SpareSince
		if kind == kindConversations {
			// The version that marks a conversation as removed must outlast any late write.
			spareSince = now.Add(-day)
		}
		objects, err := b.store.list(ctx, b.prefix(kind))
		if err != nil {
			return nil, err
		}
		for _, o := range objects {
			if !refs.has(o.key) && o.modified.Before(spareSince) {
				keys = append(keys, o.key)
			}
		}
	}
	return keys, nil
}

// NeedsTidying reports whether a sandbox that last changed at a time may have anything to remove.
func (b Box) NeedsTidying(ctx context.Context, changed time.Time, keep int) (bool, error) {
	last, err := readJSON[tidyReport](ctx, b.store, b.tidyReportKey())
	if errors.Is(err, ErrDamaged) {
		return true, nil
	}
	changedSince := last.At.Before(changed)
	// Checkpoints go on ageing after the last change, so they are thinned daily until none is left to thin.
	thinningDue := last.At.Before(changed.Add(periodicRetention)) && time.Since(last.At) > day
	return changedSince || thinningDue || last.Keep != keep || last.Waiting, err
}
