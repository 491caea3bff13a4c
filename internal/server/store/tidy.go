package store

import (
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

const (
	day = 24 * time.Hour
	// thinnedWithin is the age by which every periodic checkpoint has been thinned away.
	thinnedWithin = 7 * day
	// uploadLife outlasts any queue that a request may wait in.
	uploadLife = 7 * day
	// receiptLife matches how long Temporal keeps a closed workflow.
	receiptLife = 30 * day
)

// Thin returns which of a sandbox's checkpoints, oldest first, are worth keeping. The newest always
// is. Of the periodic ones, all of the last hour are, then one an hour for a day, then one a day for
// a week. Of the rest all are, or with keep above 0, that many of each cause.
func Thin(all []records.Checkpoint, keep int, now time.Time) (kept []records.Checkpoint) {
	slots, counts := map[time.Time]bool{}, map[sandbox.Cause]int{}
	for i, c := range slices.Backward(all) {
		counts[c.Cause]++
		wanted := keep == 0 || counts[c.Cause] <= keep
		if age := now.Sub(c.CreatedAt); wanted && age > time.Hour && (c.Cause == sandbox.CausePeriodic || c.Cause == sandbox.CauseBeforeTurn) {
			slot := c.CreatedAt.UTC().Truncate(time.Hour)
			if age > day {
				slot = slot.Truncate(day)
			}
			wanted, slots[slot] = age <= thinnedWithin && !slots[slot], true
		}
		if wanted || i == len(all)-1 {
			kept = append(kept, c)
		}
	}
	slices.Reverse(kept)
	return kept
}

// Tidying says what a sandbox keeps.
type Tidying struct {
	// Keep is how many checkpoints of each cause are kept, or 0 for all.
	Keep int
	// SpareSince spares what was written since, which a live turn may be about to refer to.
	SpareSince time.Time
	// Grace is how long an object must have been found unneeded before it is removed.
	Grace time.Duration
}

// Tidy thins a sandbox's checkpoints and removes the objects that nothing refers to. No other
// operation may run meanwhile.
func (b Box) Tidy(ctx context.Context, record records.Sandbox, t Tidying) error {
	now := time.Now()
	kept, err := b.thin(ctx, t, now)
	if err != nil {
		return err
	}
	needed, err := b.needed(ctx, record, kept)
	if err != nil {
		return err
	}
	var suspects []string
	for _, kind := range []Kind{conversations, turns, live, Workspace, Sessions, transcripts, Files, SetupLogs} {
		spareSince := t.SpareSince
		if kind == conversations { // the mark of a removal must outlast any late write
			spareSince = now.Add(-day)
		}
		objects, err := b.store.list(ctx, b.prefix(kind))
		if err != nil {
			return err
		}
		for _, o := range objects {
			if !needed[o.key] && !needed[path.Dir(o.key)] && o.modified.Before(spareSince) {
				suspects = append(suspects, o.key)
			}
		}
	}
	orphans, waiting, err := b.store.confirm(ctx, b.root()+orphansKey, suspects, t.Grace)
	if err != nil {
		return err
	}
	doomed := make([]object, len(orphans))
	for i, key := range orphans {
		doomed[i].key = key
	}
	if err := b.store.remove(ctx, doomed...); err != nil {
		return err
	}
	b.store.local.tidy(b.root(), now.Add(-day))
	return errors.Join(
		b.store.removeWhere(ctx, b.prefix(receipts), func(o object) bool { return now.Sub(o.modified) > receiptLife }),
		write(ctx, b.store, b.root()+tidiedKey, tidied{At: now, Keep: t.Keep, Waiting: waiting}),
	)
}

// thin removes the records of the checkpoints that are not worth keeping, and returns the others.
func (b Box) thin(ctx context.Context, t Tidying, now time.Time) ([]records.Checkpoint, error) {
	all, err := b.Checkpoints(ctx)
	if err != nil {
		return nil, err
	}
	older := slices.IndexFunc(all, func(c records.Checkpoint) bool { return !c.CreatedAt.Before(t.SpareSince) })
	if older < 0 {
		older = len(all)
	}
	kept := slices.Concat(Thin(all[:older], t.Keep, now), all[older:])
	unwanted := map[string]bool{}
	for _, c := range all {
		unwanted[b.checkpointKey(c.ID)] = true
	}
	for _, c := range kept {
		delete(unwanted, b.checkpointKey(c.ID))
	}
	return kept, b.store.removeWhere(ctx, b.prefix(checkpoints), func(o object) bool { return unwanted[o.key] })
}

// needed returns the keys and the folders that a sandbox's records refer to.
func (b Box) needed(ctx context.Context, record records.Sandbox, kept []records.Checkpoint) (map[string]bool, error) {
	needed := map[string]bool{}
	need := func(kind Kind, snapshot checkpoint.Snapshot) {
		for _, layer := range snapshot {
			needed[b.key(kind, layer.ID)] = true
		}
	}
	for _, c := range kept {
		need(Workspace, slices.Concat(c.Layers, c.Before))
	}
	for _, id := range slices.Concat(record.Settings.Files(), record.Wanted().Files()) {
		needed[b.key(Files, id)] = true
	}
	for _, run := range record.SetupRuns {
		needed[b.key(SetupLogs, run)] = true
	}
	all, err := b.Conversations(ctx)
	if err != nil {
		return nil, err
	}
	for _, c := range all {
		needed[b.conversationKey(c.Name)] = true
		need(Sessions, c.Session.Layers)
		if c.Sent != nil {
			session, err := b.LiveSession(ctx, c)
			if err != nil {
				return nil, err
			}
			needed[b.liveKey(c)], needed[path.Dir(b.liveEvents(c))] = true, true
			need(Sessions, session.Layers)
			need(Workspace, c.Sent.Before)
		}
		history, err := b.Turns(ctx, c, 1, c.Turns)
		if err != nil {
			return nil, err
		}
		for i, turn := range history {
			needed[b.turnKey(c, i+1)], needed[b.key(transcripts, turn.Transcript)] = true, true
			need(Sessions, turn.Session.Layers)
		}
	}
	return needed, nil
}

const (
	tidiedKey  = "tidied.json"
	orphansKey = "orphans.json"
)

type tidied struct {
	At   time.Time `json:"at"`
	Keep int       `json:"keep"`
	// Waiting says that some objects were found unneeded too lately to be removed.
	Waiting bool `json:"waiting,omitempty"`
}

// NeedsTidying reports whether a sandbox that last changed at a time may have anything to remove.
func (b Box) NeedsTidying(ctx context.Context, changed time.Time, keep int) (bool, error) {
	last, err := read[tidied](ctx, b.store, b.root()+tidiedKey)
	if errors.Is(err, ErrDamaged) {
		return true, nil
	}
	ageing := last.At.Before(changed.Add(thinnedWithin)) && time.Since(last.At) > day
	return last.At.Before(changed) || ageing || last.Keep != keep || last.Waiting, err
}
