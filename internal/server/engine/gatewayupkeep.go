package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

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
)

// KeepGateway runs until ctx ends. It replaces a gateway that has died, and sees that each gateway has just the
// sandboxes that have processes here.
func (e *Engine) KeepGateway(ctx context.Context) {
	upkeep := gatewayUpkeep{Engine: e, saved: map[string]time.Time{}}
	e.gatewayInUse.Store(true) // An earlier worker may have left sandboxes behind it.
	lastProblem := ""
	for pace.Sleep(ctx, minUpkeepInterval) == nil {
		// In a pool, another replica may have started such a sandbox.
		if e.gatewayInUse.Swap(false) || e.Pool != nil {
			err := upkeep.run(ctx)
			if err != nil {
				e.gatewayInUse.Store(true)
			}
			if problem := fmt.Sprint(err); problem != lastProblem {
				lastProblem = problem
				upkeep.log(ctx, err)
			}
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
	// saved has, by a sandbox's id, the time of its last connection that this worker has stored.
	saved map[string]time.Time

	// needed has the ids of the sandboxes that had processes behind the gateway at listedAt.
	needed   map[string]bool
	listedAt time.Time
}

func (u *gatewayUpkeep) log(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && !runtimes.IsOutage(err) {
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

// tend goes on after a failure, so that one sandbox's does not keep the others out.
func (u *gatewayUpkeep) tend(ctx context.Context, gateway *guestapi.Client) error {
	admitted, err := runtimes.ReadGateway[[]gatewayapi.Admitted](ctx, gateway, gatewayapi.List, guestapi.None{})
	if err != nil {
		return err
	}
	isAdmitted := map[string]bool{}
	for _, box := range admitted {
		isAdmitted[box.SandboxID] = true
		u.gatewayInUse.Store(true)
		err = errors.Join(err, u.tendAdmitted(ctx, gateway, box))
	}
	for id := range u.needed {
		if !isAdmitted[id] {
			err = errors.Join(err, u.readmit(ctx, gateway, id))
		}
	}
	return err
}

// tendAdmitted stores a sandbox's new connections, and dismisses it if it has no more use for the gateway, or no right.
func (u *gatewayUpkeep) tendAdmitted(ctx context.Context, gateway *guestapi.Client, box gatewayapi.Admitted) error {
	var saveErr error
	if box.LastConnection.After(u.saved[box.SandboxID]) {
		if saveErr = u.saveConnectionsOf(ctx, gateway, box.SandboxID); saveErr == nil {
			u.saved[box.SandboxID] = box.LastConnection
		}
	}
	isOver := !u.needed[box.SandboxID] && saveErr == nil
	if !isOver && !u.isRevoked(ctx, box.User) {
		return saveErr
	}
	delete(u.saved, box.SandboxID)
	dismissal := gatewayapi.Dismissal{SandboxID: box.SandboxID, Ago: time.Since(u.listedAt)}
	_, err := runtimes.CallGateway(ctx, gateway, gatewayapi.Dismiss, dismissal)
	return errors.Join(saveErr, err)
}

// isRevoked is false while the bucket cannot be read, since turns go on through an outage.
func (u *gatewayUpkeep) isRevoked(ctx context.Context, user string) bool {
	if user == "" {
		return false
	}
	_, err := u.Grants(ctx, user)
	return sandbox.CodeOf(err) == sandbox.CodeDenied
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
