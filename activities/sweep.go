package activities

import (
	"context"
	"time"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// maxUntidy is how many sandboxes one sweep has tidied, which bounds its history. The next takes the rest.
const maxUntidy = 2000

// SweepBucket removes the objects of sandboxes that do not exist, old uploads and spare installs. It returns the
// hosts and the sandboxes that the sweep goes on to.
func (a *Activities) SweepBucket(ctx context.Context, _ struct{}) (steps.SweepResult, error) {
	if err := a.store.SweepOrphans(ctx, a.policy.Grace); err != nil {
		return steps.SweepResult{}, err
	}
	if err := a.store.EvictInstalls(ctx, int64(a.engine.CacheSize)); err != nil {
		return steps.SweepResult{}, err
	}
	hosts, err := a.hostsThatAreUp(ctx)
	if err != nil {
		return steps.SweepResult{}, err
	}
	sandboxes, err := a.store.Sandboxes(ctx)
	if err != nil {
		return steps.SweepResult{}, err
	}
	strays, err := a.straySandboxes(ctx, sandboxes)
	if err != nil {
		return steps.SweepResult{}, err
	}
	untidy, err := a.untidySandboxes(ctx, sandboxes)
	return steps.SweepResult{Hosts: hosts, Untidy: untidy, Strays: strays}, err
}

// straySandboxes returns those whose trials were cut short.
func (a *Activities) straySandboxes(ctx context.Context, sandboxes []records.Sandbox) ([]steps.Stray, error) {
	var strays []steps.Stray
	for _, record := range sandboxes {
		trial := record.MadeBy
		if trial.IsZero() {
			continue
		}
		progress, err := a.dispatch.Describe(ctx, wire.Request{Sandbox: trial.Sandbox, ID: trial.RequestID}.WorkflowID())
		if err != nil {
			return nil, err
		}
		// A workflow that began later is another request's, which has the id since Temporal has forgotten the first.
		if progress.CutShort && progress.StartedAt.Before(record.CreatedAt) {
			strays = append(strays, steps.Stray{Name: record.Name, MadeBy: trial})
		}
	}
	return strays, nil
}

func (a *Activities) hostsThatAreUp(ctx context.Context) ([]string, error) {
	hosts, err := a.store.Hosts(ctx)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, host := range hosts {
		if host.Up(time.Now()) {
			names = append(names, host.Name)
		}
	}
	return names, nil
}

func (a *Activities) untidySandboxes(ctx context.Context, sandboxes []records.Sandbox) ([]string, error) {
	var names []string
	for _, record := range sandboxes {
		untidy, err := a.needsTidying(ctx, record)
		// A final error is that sandbox's own, and must not keep the others from being tidied.
		if err != nil && sandbox.CodeOf(err) == "" {
			return nil, err
		}
		if untidy && len(names) < maxUntidy {
			names = append(names, record.Name)
		}
	}
	return names, nil
}

func (a *Activities) needsTidying(ctx context.Context, record records.Sandbox) (bool, error) {
	box := a.store.Box(record.ID)
	conversations, err := box.Conversations(ctx)
	if err != nil {
		return false, err
	}
	// A listing has a stand-in with no stamp for a record that cannot be read, and what that refers to is unknown.
	if record.Stamp == (records.Stamp{}) {
		return false, nil
	}
	changedAt := record.LastActive(conversations)
	// Periodic checkpoints leave no trace in the record.
	if record.State == sandbox.Running || record.Intent != nil {
		changedAt = time.Now()
	}
	// What was too young to remove at the last tidying calls for one more.
	return box.NeedsTidying(ctx, changedAt.Add(a.policy.Grace), a.policy.KeepTurns)
}

// SweepHost removes the host's containers, volumes and images that no record names.
func (a *Activities) SweepHost(ctx context.Context, _ struct{}) error { return a.engine.Sweep(ctx) }

// TidyBucket thins a sandbox's checkpoints and removes the objects that nothing refers to.
func (a *Activities) TidyBucket(ctx context.Context, in steps.TidyInput) error {
	// What a live turn has stored is referred to only once the turn is recorded.
	spareSince := in.LiveSince
	if spareSince.IsZero() {
		spareSince = time.Now()
	}
	return a.store.Box(in.Record.ID).Tidy(ctx, in.Record, store.TidyOptions{
		Keep:       a.policy.KeepTurns,
		SpareSince: spareSince.Add(-a.policy.Grace),
		Grace:      a.policy.Grace,
	})
}
