package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// ConnectAll connects to the guests that an earlier worker left running, so that this one learns of
// the turns that their agents begin.
func (e *Engine) ConnectAll(ctx context.Context) {
	containers, err := e.Runtime.List(ctx, runtimes.Containers)
	if err != nil && ctx.Err() == nil {
		e.Log.Warn("cannot list the containers", "error", err)
	}
	e.connectTo(ctx, containers)
}

func (e *Engine) connectTo(ctx context.Context, containers []runtimes.Resource) {
	// Each on a node that has died takes seconds to fail.
	var connecting errgroup.Group
	connecting.SetLimit(16)
	for _, container := range containers {
		if container.State == sandbox.Running {
			connecting.Go(func() error {
				_, err := e.Runtime.Guest(ctx, container.Name)
				return err
			})
		}
	}
	_ = connecting.Wait() // Where this has failed, the next periodic checkpoint connects.
}

// maintenanceInterval is how long a replica may be without a connection to a running guest.
const maintenanceInterval = 10 * time.Second

// MaintainPool runs until ctx ends. In a pool another replica may have started a guest, and may since have died. So
// each one connects to every guest again and again, and clears up after the others.
func (e *Engine) MaintainPool(ctx context.Context) {
	for pace.Sleep(ctx, maintenanceInterval) == nil {
		if err := e.maintainOnce(ctx); err != nil && !runtimes.IsOutage(err) && ctx.Err() == nil {
			e.Log.Warn("cannot maintain the pool", "error", err)
		}
	}
}

func (e *Engine) maintainOnce(ctx context.Context) error {
	containers, err := e.Runtime.List(ctx, runtimes.Containers)
	if err != nil {
		return err
	}
	e.connectTo(ctx, containers)
	if slices.ContainsFunc(containers, isDead) {
		err = e.removeDead(ctx)
	}
	return errors.Join(err, e.Runtime.Release(ctx))
}

func isDead(resource runtimes.Resource) bool { return resource.State == runtimes.Absent }

// removeDead removes what is lost, once its record no longer names it. That cannot wait for a sweep: a node that was
// only cut off has gone on running its agents, and ends them on its return only if their pods are deleted by then.
func (e *Engine) removeDead(ctx context.Context) error {
	return e.removeWhere(ctx, func(resource runtimes.Resource) (bool, error) {
		if !isDead(resource) {
			return false, nil
		}
		record, err := e.Store.Box(resource.SandboxID).Record(ctx)
		if record == nil || record.Intent != nil {
			return false, err
		}
		// A lost helper stays, since it may be the only sign that the sandbox's volumes are lost.
		return !record.Current.Has(resource.Name) && resource.Name != record.Current.Helper(), err
	})
}
