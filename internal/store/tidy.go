package store

import (
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"gocloud.dev/blob"

	"github.com/respawn/respawn/internal/checkpoint"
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
func Thin(all []Checkpoint, keep int, now time.Time) (kept []Checkpoint) {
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

// Tidy thins a sandbox's checkpoints and removes the objects that nothing refers to, sparing those
// written since a time, which a live turn may be about to refer to. No other operation may run meanwhile.
func (b Box) Tidy(ctx context.Context, record Record, keep int, spareSince time.Time) error {
	now := time.Now()
	all, err := b.Checkpoints(ctx)
	if err != nil {
		return err
	}
	older := slices.IndexFunc(all, func(c Checkpoint) bool { return !c.CreatedAt.Before(spareSince) })
	if older < 0 {
		older = len(all)
	}
	needed := map[string]bool{}
	need := func(kind Kind, snapshot checkpoint.Snapshot) {
		for _, layer := range snapshot {
			needed[b.key(kind, layer.ID)] = true
		}
	}
	for _, c := range slices.Concat(Thin(all[:older], keep, now), all[older:]) {
		needed[b.checkpointKey(c.ID)] = true
		need(Workspace, slices.Concat(c.Layers, c.Before))
	}
	for _, id := range slices.Concat(record.Settings.Files(), record.Wanted().Files()) {
		needed[b.key(Files, id)] = true
	}
	for _, run := range record.SetupRuns {
		needed[b.key(SetupLogs, run)] = true
	}
	conversationsNow, err := b.Conversations(ctx)
	if err != nil {
		return err
	}
	for _, c := range conversationsNow {
		needed[b.conversationKey(c.Name)] = true
		need(Sessions, c.Session.Layers)
		if c.Sent != nil {
			need(Workspace, c.Sent.Before)
		}
		history, err := b.Turns(ctx, c, 1, c.Turns)
		if err != nil {
			return err
		}
		for i, turn := range history {
			needed[b.turnKey(c, i+1)], needed[b.key(transcripts, turn.Transcript)] = true, true
			need(Sessions, turn.Session.Layers)
		}
	}
	// Records go before what they refer to, so a tidying that is cut short leaves none dangling.
	for _, kind := range []Kind{checkpoints, turns, Workspace, Sessions, transcripts, Files, SetupLogs} {
		if err := b.store.removeWhere(ctx, b.prefix(kind), func(o object) bool { return !needed[o.key] && o.modified.Before(spareSince) }); err != nil {
			return err
		}
	}
	b.store.local.tidy(b.root(), now.Add(-day))
	return errors.Join(
		b.store.removeWhere(ctx, b.prefix(conversations), func(o object) bool { return !needed[path.Dir(o.key)] && now.Sub(o.modified) > day }),
		b.store.removeWhere(ctx, b.prefix(receipts), func(o object) bool { return now.Sub(o.modified) > receiptLife }),
		write(ctx, b.store, b.root()+tidiedKey, tidied{At: now, Keep: keep}),
	)
}

const tidiedKey = "tidied.json"

type tidied struct {
	At   time.Time `json:"at"`
	Keep int       `json:"keep"`
}

// NeedsTidying reports whether a sandbox that last changed at a time may have anything to remove.
func (b Box) NeedsTidying(ctx context.Context, changed time.Time, keep int) (bool, error) {
	last, err := read[tidied](ctx, b.store, b.root()+tidiedKey)
	if errors.Is(err, ErrDamaged) {
		return true, nil
	}
	ageing := last.At.Before(changed.Add(thinnedWithin)) && time.Since(last.At) > day
	return last.At.Before(changed) || ageing || last.Keep != keep, err
}

// SweepOrphans removes old uploads, and what is left of sandboxes that have no name: a late write
// after a removal, or a creation that was cut short. It spares all that is younger than grace.
func (s *Store) SweepOrphans(ctx context.Context, grace time.Duration) error {
	claims, err := s.list(ctx, namesPrefix)
	if err != nil {
		return err
	}
	now, named := time.Now(), map[string]bool{}
	for _, claim := range claims {
		id := path.Base(claim.key)
		versions, err := s.list(ctx, s.Box(id).prefix(records))
		if err != nil {
			return err
		}
		if named[id] = len(versions) > 0 || now.Sub(claim.modified) < grace; !named[id] {
			if err := s.remove(ctx, claim); err != nil {
				return err
			}
		}
	}
	ids, err := s.folders(ctx, sandboxesPrefix)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if root := s.Box(id).root(); !named[id] {
			if err := s.removeWhere(ctx, root, func(o object) bool { return now.Sub(o.modified) > grace }); err != nil {
				return err
			}
			s.local.tidy(root, now.Add(-grace))
		}
	}
	defer s.local.tidy(uploadsPrefix, now.Add(-day))
	return s.removeWhere(ctx, uploadsPrefix, func(o object) bool { return now.Sub(o.modified) > uploadLife })
}

// folders lists the names directly under a prefix.
func (s *Store) folders(ctx context.Context, prefix string) (names []string, err error) {
	for items := s.bucket.List(&blob.ListOptions{Prefix: prefix, Delimiter: "/"}); ; {
		item, err := items.Next(ctx)
		if errors.Is(err, io.EOF) {
			return names, nil
		}
		if err != nil {
			return nil, err
		}
		names = append(names, strings.TrimSuffix(strings.TrimPrefix(item.Key, prefix), "/"))
	}
}
