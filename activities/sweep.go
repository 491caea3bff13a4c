package activities

import (
	"context"
	"time"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// maxUntidy bounds one sweep's history. The next takes the rest.
const maxUntidy = 2000

// SweepBucket removes the objects of sandboxes that do not exist, and old uploads.
func (a *Activities) SweepBucket(ctx context.Context, _ struct{}) (chores steps.SweepResult, err error) {
	if err := a.store.SweepOrphans(ctx, a.policy.Grace); err != nil {
		return chores, err
	}
	hosts, err := a.store.Hosts(ctx)
	if err != nil {
		return chores, err
	}
	for _, h := range hosts {
		if h.Up(time.Now()) {
			chores.Hosts = append(chores.Hosts, h.Name)
		}
	}
	records, err := a.store.All(ctx)
	for _, r := range records {
		switch untidy, err := a.untidy(ctx, r); {
		case err != nil && sandbox.CodeOf(err) == "":
			return chores, err
		case untidy && len(chores.Untidy) < maxUntidy:
			chores.Untidy = append(chores.Untidy, r.Name)
		}
	}
	return chores, err
}

func (a *Activities) untidy(ctx context.Context, r records.Sandbox) (bool, error) {
	box := a.store.Box(r.ID)
	conversations, err := box.Conversations(ctx)
	if err != nil || r.Stamp == (records.Stamp{}) {
		return false, err
	}
	changed := r.LastActive(conversations)
	if r.State == sandbox.Running || r.Intent != nil { // periodic checkpoints leave no trace in the record
		changed = time.Now()
	}
	// What was too young to remove at the last tidying calls for one more.
	return box.NeedsTidying(ctx, changed.Add(a.policy.Grace), a.policy.KeepTurns)
}

// SweepHost removes the host's containers, volumes and images that no record names.
func (a *Activities) SweepHost(ctx context.Context, _ struct{}) error { return a.engine.Sweep(ctx) }

// TidyBucket thins a sandbox's checkpoints and removes the objects that nothing refers to.
func (a *Activities) TidyBucket(ctx context.Context, in steps.TidyInput) error {
	spareSince := in.LiveSince
	if spareSince.IsZero() {
		spareSince = time.Now()
	}
	return a.store.Box(in.Record.ID).Tidy(ctx, in.Record, store.Tidying{
		Keep: a.policy.KeepTurns, SpareSince: spareSince.Add(-a.policy.Grace), Grace: a.policy.Grace,
	})
}
