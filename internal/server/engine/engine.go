// Package engine works on this host's containers, volumes and checkpoints, through a runtime and the
// guests in it. It is part of the server.
package engine

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/secrets"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// Engine is one host's containers and volumes. A method that takes a sandbox's record acts on its
// current placement and settings.
type Engine struct {
	Host string
	// Grace is how long a sandbox must have had no record before what it has here is removed.
	Grace time.Duration
	// CacheSize bounds the installs in the bucket, and those that are unpacked here.
	CacheSize sandbox.Size
	Store     *store.Store
	Runtime   *runtimes.Guests
	Gateways  *runtimes.Gateways
	// RequireGateway refuses to start a sandbox that is not behind the gateway.
	RequireGateway bool
	// Pool is nil unless the host is served by replicas.
	Pool    runtimes.Pool
	Secrets secrets.Resolver
	// Token is the workers' own, from which keys are derived.
	Token string
	// Grants returns those of the token with a name. It fails with [sandbox.CodeConflict] if that is gone or has expired.
	Grants func(ctx context.Context, token string) (sandbox.Grants, error)
	Log    *slog.Logger

	// gatewayInUse says that the gateway may have sandboxes, or be needed by some.
	gatewayInUse atomic.Bool
	// locks has, by the id of a sandbox, an install or a layer, a chan struct{} with room for one value. It is full while
	// the lock is held.
	locks sync.Map
	// verifiedLayers has a verifiedLayer by an install's checkpoint.Layer.
	verifiedLayers sync.Map
	// installsWantedAt has, by an install's id, the time.Time at which a container was last prepared on it.
	installsWantedAt sync.Map
}

// lock lets one caller at a time read a sandbox's volumes, freeze it or use its helper container. It also lets one
// at a time unpack, drop or verify an install.
func (e *Engine) lock(ctx context.Context, id string) (unlock func(), err error) {
	stored, _ := e.locks.LoadOrStore(id, make(chan struct{}, 1))
	slot, _ := stored.(chan struct{})
	select {
	case slot <- struct{}{}:
		return func() { <-slot }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// lockVolumes is [Engine.lock] for a sandbox, and also keeps the pool's other replicas off its volumes.
func (e *Engine) lockVolumes(ctx context.Context, record records.Sandbox) (unlock func(), err error) {
	unlockHere, err := e.lock(ctx, record.ID)
	if err != nil {
		return nil, err
	}
	unlockInPool, err := e.lockInPool(ctx, record.Current)
	if err != nil {
		unlockHere()
		return nil, err
	}
	return func() {
		unlockInPool()
		unlockHere()
	}, nil
}

func (e *Engine) lockInPool(ctx context.Context, placement records.Placement) (unlock func(), err error) {
	if e.Pool == nil || placement.Workspace == "" {
		return func() {}, nil
	}
	return e.Pool.Lock(ctx, placement.Workspace)
}

// checkStillCurrent fails if the sandbox's newest record has moved on from the workspace that this
// one names, as it has for a host that was lost and has come back.
func (e *Engine) checkStillCurrent(ctx context.Context, record records.Sandbox) error {
	newest, err := e.Store.Box(record.ID).Record(ctx)
	if err != nil {
		return err
	}
	if newest != nil {
		workspace := record.Current.Workspace
		isBeingMade := newest.Intent != nil && newest.Intent.Making.Has(workspace)
		if newest.Current.Has(workspace) || isBeingMade {
			return nil
		}
	}
	return sandbox.CodeConflict.Errorf("generation %d is no longer the sandbox's own", record.Current.Generation)
}
