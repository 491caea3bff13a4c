package engine

import (
	"context"
	"errors"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// Config returns the environment of a sandbox, with its secrets as they are now.
func (h *Host) Config(ctx context.Context, r records.Sandbox) (config guestapi.Config, err error) {
	spec := r.Settings.Spec
	config = guestapi.Config{Env: spec.Env, Git: spec.Git, Repo: spec.Repo}
	if config.Secrets, err = h.Secrets.Named(ctx, subject(r)); err != nil {
		return config, err
	}
	config.GitToken, err = h.Secrets.GitToken(ctx, subject(r))
	return config, err
}

func limits(spec sandbox.Spec) runtimes.Limits {
	return runtimes.Limits{CPUs: spec.CPUs, Memory: spec.Memory}
}

// Create makes a sandbox's container and volumes, and returns the container's id.
func (h *Host) Create(ctx context.Context, r records.Sandbox) (string, error) {
	p, spec := r.Current, r.Settings.Spec
	return h.Runtime.Create(ctx, runtimes.Container{
		Name: p.Container, SandboxID: r.ID, Image: p.Image, Network: spec.Network, Workspace: p.Workspace, State: p.State, Limits: limits(spec),
	})
}

// Start runs a sandbox's container and gives its guest the environment. Unless the sandbox has its
// place on the host already, room is made for it.
func (h *Host) Start(ctx context.Context, r records.Sandbox, hasPlace bool) (guestapi.Status, error) {
	config, err := h.Config(ctx, r)
	if err != nil {
		return guestapi.Status{}, err
	}
	if !hasPlace {
		if err := h.makeRoom(ctx, r.ID); err != nil {
			return guestapi.Status{}, err
		}
	}
	err = h.Runtime.Start(ctx, r.Current.Container, limits(r.Settings.Spec))
	h.room.release(r.ID)
	if err != nil {
		return guestapi.Status{}, err
	}
	status, err := Ask(ctx, h, r.Current, guestapi.Configure, config)
	if sandbox.CodeOf(err) == guestapi.CodeNotReady {
		err = sandbox.CodeFailed.Errorf("the container stopped as soon as it started: check that the image is for this machine's architecture, that its user exists, and that memory is enough")
	}
	return status, err
}

// Stop returns once a container has no processes. With keepPlace, no other sandbox takes its place
// on the host for a while.
func (h *Host) Stop(ctx context.Context, r records.Sandbox, keepPlace bool) error {
	defer h.room.changed()
	if keepPlace {
		h.room.hold(r.ID)
	} else {
		defer h.room.release(r.ID)
	}
	return h.Runtime.Stop(ctx, r.Current.Container)
}

// Pause freezes a container, though never in the middle of a checkpoint.
func (h *Host) Pause(ctx context.Context, r records.Sandbox) error {
	unlock, err := h.lock(ctx, r.ID)
	if err != nil {
		return err
	}
	defer unlock()
	return h.Runtime.Pause(ctx, r.Current.Container)
}

// Quiesce thaws a container and ends its turns and every process but the guest. If the guest does
// not do that, the container is stopped.
func (h *Host) Quiesce(ctx context.Context, r records.Sandbox) (guestapi.Quiesced, error) {
	if err := h.Runtime.Thaw(ctx, r.Current.Container); err != nil {
		return guestapi.Quiesced{}, err
	}
	quiesced, err := Ask(ctx, h, r.Current, guestapi.Quiesce, guestapi.None{})
	if err == nil || ctx.Err() != nil {
		return quiesced, err
	}
	h.Log.Warn("stopping a container whose guest did not quiesce", "sandbox", r.Name, "error", err)
	return quiesced, h.Runtime.Stop(ctx, r.Current.Container)
}

// StopStalled stops a running container whose guest does not answer on a new connection either.
// That ends its turns, and a helper can read its volumes.
func (h *Host) StopStalled(ctx context.Context, container string) {
	if err := h.Probe(ctx, records.Sandbox{Name: container, Current: records.Placement{Container: container}}); err != nil {
		h.Log.Warn("cannot check on a guest that does not answer", "container", container, "error", err)
	}
}

// Remove removes all that a placement names.
func (h *Host) Remove(ctx context.Context, p records.Placement) error {
	defer h.room.changed()
	if p.Workspace != "" {
		if err := h.removeHelper(ctx, p); err != nil {
			return err
		}
	}
	if err := h.Runtime.Remove(ctx, runtimes.Containers, p.Container); err != nil {
		return err
	}
	return errors.Join(
		h.Runtime.Remove(ctx, runtimes.Volumes, p.Workspace),
		h.Runtime.Remove(ctx, runtimes.Volumes, p.State),
		h.Runtime.Remove(ctx, runtimes.Snapshots, p.System),
	)
}
