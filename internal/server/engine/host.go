// Package host does a worker's work on its own engine: it joins the runtime, the guests in it, the
// bucket and the secrets.
package engine

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/secrets"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// Host is one worker's engine. A method that takes a record acts on its current placement and settings.
type Host struct {
	Name string
	// URL is where other workers reach this one, and Timeout how long they wait for it.
	URL     string
	Timeout time.Duration
	// Token is that of every worker's API.
	Token string
	// Grace is how long a sandbox must have had no record before what it has here is removed.
	Grace time.Duration
	// MaxRunning is 0 for no limit.
	MaxRunning int
	Store      *store.Store
	Runtime    *runtimes.Guests
	Secrets    secrets.Resolver
	Ops        dispatch.Client
	Log        *slog.Logger

	locks sync.Map // chan struct{} by sandbox id
	room  room
	// unheardAt is when this host last failed to write its record, in Unix nanoseconds.
	unheardAt atomic.Int64
	// unanswered has, by name, when another host's API last failed to answer.
	unanswered sync.Map
}

// patience is how long a guest gets for a call that takes it no time.
const patience = 15 * time.Second

// lock lets one thing at a time read a sandbox's volumes, freeze it or use its helper.
func (h *Host) lock(ctx context.Context, sandboxID string) (unlock func(), err error) {
	stored, _ := h.locks.LoadOrStore(sandboxID, make(chan struct{}, 1))
	held, _ := stored.(chan struct{})
	select {
	case held <- struct{}{}:
		return func() { <-held }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Look returns what the engine has of a placement. It does not call the guest.
func (h *Host) Look(ctx context.Context, p records.Placement) (records.Observation, error) {
	state, err := h.Runtime.Inspect(ctx, runtimes.Containers, p.Container)
	if err != nil || state != "" {
		return records.Observation{Container: state, Workspace: true, State: true}, err
	}
	workspace, workspaceErr := h.Runtime.Inspect(ctx, runtimes.Volumes, p.Workspace)
	stateVolume, stateErr := h.Runtime.Inspect(ctx, runtimes.Volumes, p.State)
	return records.Observation{Workspace: workspace != "", State: stateVolume != ""}, errors.Join(workspaceErr, stateErr)
}

// LookAll is [Host.Look] for any number of placements, at the cost of two listings.
func (h *Host) LookAll(ctx context.Context, placements []records.Placement) ([]records.Observation, error) {
	if len(placements) == 1 {
		found, err := h.Look(ctx, placements[0])
		return []records.Observation{found}, err
	}
	states := map[string]sandbox.State{}
	for _, kind := range []runtimes.Kind{runtimes.Containers, runtimes.Volumes} {
		resources, err := h.Runtime.List(ctx, kind)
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
	}
	return found, nil
}

// Guest returns the guest of a container that is running, and otherwise [ErrNotRunning].
func (h *Host) Guest(ctx context.Context, p records.Placement) (*guestapi.Client, error) {
	state, err := h.Runtime.Inspect(ctx, runtimes.Containers, p.Container)
	if err != nil {
		return nil, err
	}
	if state != sandbox.Running {
		return nil, steps.ErrNotRunning
	}
	return h.Runtime.Guest(ctx, p.Container)
}

// Ask makes a call that a guest answers at once.
func Ask[In, Out any](ctx context.Context, h *Host, p records.Placement, call guestapi.Call[In, Out], in In) (out Out, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	guest, err := h.Runtime.Guest(ctx, p.Container)
	if err != nil {
		return out, err
	}
	return call.Do(ctx, guest, in)
}

// errNoVolume says that there is nothing to read.
var errNoVolume = sandbox.CodeNotFound.Errorf("the sandbox's workspace volume is gone")

// reading calls read with a guest that has the sandbox's volumes: its own if that is running, and
// otherwise that of a helper container, which lives for this call.
func (h *Host) reading(ctx context.Context, r records.Sandbox, read func(*guestapi.Client) error) (err error) {
	unlock, err := h.lock(ctx, r.ID)
	if err != nil {
		return err
	}
	defer unlock()
	p := r.Current
	found, err := h.Look(ctx, p)
	switch {
	case err != nil:
		return err
	case !found.Workspace:
		return errNoVolume
	case found.Container != sandbox.Running:
		if err := h.fence(ctx, r); err != nil { // a helper would make volumes anew that are being swept
			return err
		}
		defer func() { err = errors.Join(err, h.removeHelper(ctx, r.Current)) }()
		if p.Container = p.Helper(); !found.State {
			p.State = p.Helper()
		}
		if err := h.startHelper(ctx, r, p); err != nil {
			return err
		}
	}
	guest, err := h.Runtime.Guest(ctx, p.Container)
	if err != nil {
		return errors.New(err.Error()) // it has just stopped, so the next try takes a helper
	}
	return read(guest)
}

func (h *Host) startHelper(ctx context.Context, r records.Sandbox, p records.Placement) error {
	helper := runtimes.Container{Name: p.Container, SandboxID: r.ID, Image: p.Image, Network: sandbox.NetworkNone, Workspace: p.Workspace, State: p.State}
	_, err := h.Runtime.Create(ctx, helper)
	if sandbox.CodeOf(err) != "" { // an image can be pruned once its container is gone
		if helper.Image, err = h.Runtime.Prepare(ctx, r.Settings.Spec.Image, func(string) {}); err == nil {
			_, err = h.Runtime.Create(ctx, helper)
		}
	}
	if err != nil {
		return err
	}
	return h.Runtime.Start(ctx, helper.Name, runtimes.Limits{})
}

func (h *Host) removeHelper(ctx context.Context, p records.Placement) error {
	if err := h.Runtime.Remove(ctx, runtimes.Containers, p.Helper()); err != nil {
		return err
	}
	return h.Runtime.Remove(ctx, runtimes.Volumes, p.Helper())
}

func subject(r records.Sandbox) secrets.Subject {
	return secrets.Subject{Sandbox: r.Name, Spec: r.Settings.Spec}
}
