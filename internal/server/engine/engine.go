// Package engine works on this host's containers, volumes and checkpoints, through a runtime and the
// guests in it. It is part of the server.
package engine

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/secrets"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// Engine is one host's containers and volumes. A method that takes a sandbox's record acts on its
// current placement and settings.
type Engine struct {
	Host string
	// Grace is how long a sandbox must have had no record before what it has here is removed.
	Grace   time.Duration
	Store   *store.Store
	Runtime *runtimes.Guests
	Secrets secrets.Resolver
	Log     *slog.Logger

	locks sync.Map // chan struct{} by sandbox id
}

// patience is how long a guest gets for a call that takes it no time.
const patience = 15 * time.Second

// lock lets one thing at a time read a sandbox's volumes, freeze it or use its helper.
func (e *Engine) lock(ctx context.Context, sandboxID string) (unlock func(), err error) {
	stored, _ := e.locks.LoadOrStore(sandboxID, make(chan struct{}, 1))
	held, _ := stored.(chan struct{})
	select {
	case held <- struct{}{}:
		return func() { <-held }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Look returns what the engine has of a placement. It does not call the guest.
func (e *Engine) Look(ctx context.Context, p records.Placement) (records.Observation, error) {
	state, err := e.Runtime.Inspect(ctx, runtimes.Containers, p.Container)
	if err != nil || state != "" {
		return records.Observation{Container: state, Workspace: true, State: true}, err
	}
	workspace, workspaceErr := e.Runtime.Inspect(ctx, runtimes.Volumes, p.Workspace)
	stateVolume, stateErr := e.Runtime.Inspect(ctx, runtimes.Volumes, p.State)
	found := records.Observation{Workspace: workspace != "", State: stateVolume != ""}
	return e.withImpliedContainer(p, found), errors.Join(workspaceErr, stateErr)
}

// LookAll is [Engine.Look] for any number of placements, at the cost of two listings.
func (e *Engine) LookAll(ctx context.Context, placements []records.Placement) ([]records.Observation, error) {
	if len(placements) == 1 {
		found, err := e.Look(ctx, placements[0])
		return []records.Observation{found}, err
	}
	states := map[string]sandbox.State{}
	for _, kind := range []runtimes.Kind{runtimes.Containers, runtimes.Volumes} {
		resources, err := e.Runtime.List(ctx, kind)
		if err != nil {
			return nil, err
		}
		for _, resource := range resources {
			states[resource.Name] = resource.State
		}
	}
	found := make([]records.Observation, len(placements))
	for i, p := range placements {
		found[i] = records.Observation{Container: states[p.Container], Workspace: states[p.Workspace] != "", State: states[p.State] != ""}
		found[i] = e.withImpliedContainer(p, found[i])
	}
	return found, nil
}

// Occupants returns the ids of the sandboxes that have processes. A paused one counts, as it keeps its memory.
func (e *Engine) Occupants(ctx context.Context) ([]string, error) {
	containers, err := e.Runtime.List(ctx, runtimes.Containers)
	var ids []string
	for _, container := range containers {
		isHelper := strings.HasSuffix(container.Name, records.Placement{}.Helper())
		if container.State != sandbox.Stopped && !isHelper {
			ids = append(ids, container.SandboxID)
		}
	}
	return ids, err
}

// Status returns the state of a running container's guest.
func (e *Engine) Status(ctx context.Context, p records.Placement) (guestapi.Status, error) {
	return Ask(ctx, e, p, guestapi.GetStatus, guestapi.None{})
}

// IdleFor returns how long a running sandbox has been unused, or 0 while it is in use.
func (e *Engine) IdleFor(ctx context.Context, p records.Placement) (time.Duration, error) {
	status, err := e.Status(ctx, p)
	return status.IdleFor, err
}

// Guest returns the guest of a container that is running, and otherwise [ErrNotRunning].
func (e *Engine) Guest(ctx context.Context, p records.Placement) (*guestapi.Client, error) {
	state, err := e.Runtime.Inspect(ctx, runtimes.Containers, p.Container)
	if err != nil {
		return nil, err
	}
	if state != sandbox.Running {
		return nil, steps.ErrNotRunning
	}
	return e.Runtime.Guest(ctx, p.Container)
}

// Ask makes a call that a guest answers at once.
func Ask[In, Out any](ctx context.Context, e *Engine, p records.Placement, call guestapi.Call[In, Out], in In) (out Out, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	guest, err := e.Runtime.Guest(ctx, p.Container)
	if err != nil {
		return out, err
	}
	return call.Do(ctx, guest, in)
}

// errNoVolume says that there is nothing to read.
var errNoVolume = sandbox.CodeNotFound.Errorf("the sandbox's workspace volume is gone")

// reading calls read with a guest that has the sandbox's volumes: its own if that is running, and
// otherwise that of a helper container, which lives for this call.
func (e *Engine) reading(ctx context.Context, r records.Sandbox, read func(*guestapi.Client) error) (err error) {
	unlock, err := e.lock(ctx, r.ID)
	if err != nil {
		return err
	}
	defer unlock()
	p := r.Current
	found, err := e.Look(ctx, p)
	switch {
	case err != nil:
		return err
	case !found.Workspace:
		return errNoVolume
	case found.Container != sandbox.Running:
		if err := e.fence(ctx, r); err != nil { // a helper would make volumes anew that are being swept
			return err
		}
		defer func() { err = errors.Join(err, e.removeHelper(ctx, r.Current)) }()
		if p.Container = p.Helper(); !found.State {
			p.State = p.Helper()
		}
		if err := e.startHelper(ctx, r, p); err != nil {
			return err
		}
	}
	guest, err := e.Runtime.Guest(ctx, p.Container)
	if err != nil {
		return errors.New(err.Error()) // it has just stopped, so the next try takes a helper
	}
	return read(guest)
}

func (e *Engine) startHelper(ctx context.Context, r records.Sandbox, p records.Placement) error {
	helper := runtimes.Container{Name: p.Container, SandboxID: r.ID, Image: p.Image, Network: sandbox.NetworkNone, Workspace: p.Workspace, State: p.State}
	_, err := e.Runtime.Create(ctx, helper)
	if sandbox.CodeOf(err) != "" { // an image can be pruned once its container is gone
		if helper.Image, err = e.getImage(ctx, r.Settings.Spec.Image, func(string) {}); err == nil {
			_, err = e.Runtime.Create(ctx, helper)
		}
	}
	if err != nil {
		return err
	}
	return e.Runtime.Start(ctx, helper)
}

func (e *Engine) removeHelper(ctx context.Context, p records.Placement) error {
	if err := e.Runtime.Remove(ctx, runtimes.Containers, p.Helper()); err != nil {
		return err
	}
	return e.Runtime.Remove(ctx, runtimes.Volumes, p.Helper())
}
