package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

// longestPoll is more than the time for which Temporal holds a poll, and so hears nothing of an idle worker.
const longestPoll = 90 * time.Second

// maxWait is how long work may wait for a host with this timeout. By then the host is lost, or alive and of no use.
func maxWait(timeout time.Duration) time.Duration { return timeout + 2*longestPoll }

// Liveness says whether the host of that name is lost. For "", which a sandbox on no host has, it is not.
func (f *Fleet) Liveness(ctx context.Context, name string) (steps.HostLiveness, error) {
	if name == f.Host || name == "" {
		return steps.HostLiveness{TimeLeft: f.Timeout, MaxWait: maxWait(f.Timeout)}, nil
	}
	other, err := f.Store.Host(ctx, name)
	if sandbox.CodeOf(err) == sandbox.CodeNotFound {
		return f.judge(ctx, records.Host{Name: name, Timeout: f.Timeout})
	}
	if err != nil {
		return steps.HostLiveness{}, err
	}
	return f.judge(ctx, other)
}

// judge takes another host for lost only if nothing shows it alive: not its record, its polls or its
// API. The record alone does not tell, since a host cannot write one while the bucket is down or full.
func (f *Fleet) judge(ctx context.Context, other records.Host) (steps.HostLiveness, error) {
	lastSign := other.SeenAt
	// While this host could not write its own record, the other's silence may have been the bucket's fault.
	if failedAt := time.Unix(0, f.reportFailedAt.Load()); failedAt.After(lastSign) {
		lastSign = failedAt
	}
	if liveness := livenessSince(other, lastSign); !liveness.Lost {
		return liveness, nil
	}

	lastPoll, err := f.Polls.LastPoll(ctx, other.Name)
	if err != nil {
		return steps.HostLiveness{}, fmt.Errorf("ask Temporal whether host %q is alive: %w", other.Name, err)
	}
	liveness := livenessSince(other, lastPoll)
	if liveness.Lost && f.answers(ctx, other) {
		return livenessSince(other, time.Now()), nil
	}
	return liveness, nil
}

func livenessSince(host records.Host, lastSign time.Time) steps.HostLiveness {
	left := time.Until(lastSign.Add(host.LostAfter()))
	return steps.HostLiveness{Lost: left <= 0, TimeLeft: left, MaxWait: maxWait(host.Timeout)}
}

// Hosts returns, by name, every host that has had a worker.
func (f *Fleet) Hosts(ctx context.Context) ([]sandbox.Host, error) {
	hosts, err := f.Store.Hosts(ctx)
	if err != nil {
		return nil, err
	}
	views := []sandbox.Host{}
	for _, host := range hosts {
		var liveness steps.HostLiveness
		if host.Name != f.Host {
			// A host that cannot be judged is not shown as lost.
			liveness, _ = f.judge(ctx, host)
		}
		views = append(views, host.View(time.Now(), liveness.Lost))
	}
	slices.SortFunc(views, func(a, b sandbox.Host) int { return cmp.Compare(a.Name, b.Name) })
	return views, nil
}
