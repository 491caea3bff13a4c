package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/respawn/respawn/internal/gatewayapi"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

const (
	// upkeepInterval is how far the bucket's records of connections may be behind.
	upkeepInterval = 3 * time.Second
	// minUpkeepInterval keeps a gateway that dies as it starts from being replaced without pause.
	minUpkeepInterval = 200 * time.Millisecond
	// parallelUpkeep is how many sandboxes are stored at a time, and how many admitted.
	parallelUpkeep = 16
)

// KeepGateway runs until ctx ends. It replaces a gateway that has died, and sees that each gateway has just the
// sandboxes that have processes here.
func (e *Engine) KeepGateway(ctx context.Context) {
	upkeep := &gatewayUpkeep{Engine: e, readmitting: semaphore.NewWeighted(parallelUpkeep)}
	e.gatewayInUse.Store(true) // An earlier worker may have left sandboxes behind it.
	for pace.Sleep(ctx, minUpkeepInterval) == nil {
		// In a pool, another replica may have started such a sandbox.
		if e.gatewayInUse.Swap(false) || e.Pool != nil {
			err := upkeep.run(ctx)
			if err != nil {
				e.gatewayInUse.Store(true)
			}
			upkeep.report(ctx, "", err)
		}
		select {
		case <-time.After(upkeepInterval):
		case <-e.Gateways.Disconnected():
		case <-ctx.Done():
		}
	}
}

type gatewayUpkeep struct {
	*Engine
	// saved has, by a sandbox's id, the time.Time of its last connection that this worker has stored.
	saved sync.Map
	// problems has, by a sandbox's id or "", the text of the error that was last logged.
	problems sync.Map
	// readmissions lets each sandbox have one under way at each gateway, and readmitting bounds them all.
	readmissions singleflight.Group
	readmitting  *semaphore.Weighted

	// needed has the ids of the sandboxes that had processes behind the gateway at listedAt.
	needed   map[string]bool
	listedAt time.Time
}

// report logs an error unless it is the one that the subject had last time.
func (u *gatewayUpkeep) report(ctx context.Context, subject string, err error) {
	if err == nil || ctx.Err() != nil || runtimes.IsOutage(err) {
		u.problems.Delete(subject)
	} else if earlier, _ := u.problems.Swap(subject, err.Error()); earlier != err.Error() {
		u.Log.Warn("cannot keep the gateway up to date", "error", err)
	}
}

func (u *gatewayUpkeep) run(ctx context.Context) error {
	u.listedAt = time.Now()
	containers, err := u.Runtime.List(ctx, runtimes.Containers)
	if err != nil {
		return err
	}
	u.needed = map[string]bool{}
	for _, container := range containers {
		if container.NeedsGateway() {
			u.needed[container.SandboxID] = true
		}
	}
	if len(u.needed) > 0 {
		u.gatewayInUse.Store(true)
		return u.Gateways.Each(ctx, u.tend)
	}
	for _, gateway := range u.Gateways.Connected() {
		err = errors.Join(err, u.tend(ctx, gateway))
	}
	return err
}

func (u *gatewayUpkeep) tend(ctx context.Context, gateway *guestapi.Client) error {
	admitted, err := runtimes.ReadGateway[[]gatewayapi.Admitted](ctx, gateway, gatewayapi.List, guestapi.None{})
	if err != nil {
		return err
	}
	missing := maps.Clone(u.needed)
	var tending errgroup.Group
	tending.SetLimit(parallelUpkeep)
	for _, box := range admitted {
		delete(missing, box.SandboxID)
		u.gatewayInUse.Store(true)
		tending.Go(func() error { return u.tendAdmitted(ctx, gateway, box) })
	}
	for id := range missing {
		u.beginReadmission(ctx, gateway, id)
	}
	return tending.Wait()
}

// tendAdmitted stores a sandbox's new connections, and dismisses it if it has no more use for the gateway, or its
// owner's grants have changed.
func (u *gatewayUpkeep) tendAdmitted(ctx context.Context, gateway *guestapi.Client, box gatewayapi.Admitted) error {
	var saveErr error
	if saved, _ := u.saved.Load(box.SandboxID); saved != box.LastConnection {
		if saveErr = u.saveConnectionsOf(ctx, gateway, box.SandboxID); saveErr == nil {
			u.saved.Store(box.SandboxID, box.LastConnection)
		}
	}
	isOver := !u.needed[box.SandboxID] && saveErr == nil
	if !isOver && !u.hasLostGrants(ctx, box) {
		return saveErr
	}
	u.saved.Delete(box.SandboxID)
	dismissal := gatewayapi.Dismissal{SandboxID: box.SandboxID, Ago: time.Since(u.listedAt)}
	_, err := runtimes.CallGateway(ctx, gateway, gatewayapi.Dismiss, dismissal)
	return errors.Join(saveErr, err)
}

// hasLostGrants reports whether a user's token is gone, or has been replaced by one with other grants. It is false
// while the bucket cannot be read, since turns go on through an outage.
func (u *gatewayUpkeep) hasLostGrants(ctx context.Context, box gatewayapi.Admitted) bool {
	if box.User == "" {
		return false
	}
	grants, err := u.Grants(ctx, box.User)
	if err != nil {
		return sandbox.CodeOf(err) == sandbox.CodeConflict
	}
	return !maps.EqualFunc(grants, box.Grants, slices.Equal)
}

// beginReadmission does not wait, so that one sandbox's slow secret command holds up no other's admission or dismissal.
func (u *gatewayUpkeep) beginReadmission(ctx context.Context, gateway *guestapi.Client, sandboxID string) {
	u.readmissions.DoChan(fmt.Sprintf("%p %s", gateway, sandboxID), func() (any, error) {
		if err := u.readmitting.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer u.readmitting.Release(1)
		u.report(ctx, sandboxID, u.readmit(ctx, gateway, sandboxID))
		return nil, nil
	})
}

// readmit goes by the bucket's record. Its admission has the lowest revision, so that an operation's outranks it.
func (u *gatewayUpkeep) readmit(ctx context.Context, gateway *guestapi.Client, sandboxID string) error {
	stored, err := u.Store.Box(sandboxID).Record(ctx)
	if stored == nil {
		return err
	}
	record := asLastStarted(*stored)
	if !isBehindGateway(record) || !u.isOnThisHost(record) {
		return nil
	}
	admission, err := u.admissionOf(ctx, record)
	if err != nil {
		return fmt.Errorf("sandbox %q: %w", record.Name, err)
	}
	_, err = runtimes.CallGateway(ctx, gateway, gatewayapi.Admit, admission)
	return err
}

// asLastStarted returns a record with the settings that its container most likely runs on. An operation that is under
// way may have started it on the pending ones.
func asLastStarted(record records.Sandbox) records.Sandbox {
	if record.Intent != nil && record.Wanted().Spec.Egress != nil {
		record.Settings = record.Wanted()
	}
	return record
}

// isOnThisHost is false for what a host that was lost still has running.
func (e *Engine) isOnThisHost(record records.Sandbox) bool {
	return record.Current.Host == e.Host || (record.Intent != nil && record.Intent.Making.Host == e.Host)
}
