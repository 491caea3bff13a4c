package engine

import (
	"context"
	"errors"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// containerOf describes a sandbox's container.
func containerOf(record records.Sandbox) runtimes.Container {
	placement := record.Current
	spec := record.Settings.Spec
	return runtimes.Container{
		Name:      placement.Container,
		SandboxID: record.ID,
		Image:     placement.Image,
		Network:   spec.Network,
		Workspace: placement.Workspace,
		State:     placement.State,
		Limits:    runtimes.Limits{CPUs: spec.CPUs, Memory: spec.Memory},
	}
}

// Create makes a sandbox's container and volumes, and returns the container's id.
func (e *Engine) Create(ctx context.Context, record records.Sandbox) (string, error) {
	return e.Runtime.Create(ctx, containerOf(record))
}

// Start runs a sandbox's container. Its guest does nothing until it has had [Engine.Configure].
func (e *Engine) Start(ctx context.Context, record records.Sandbox) error {
	return e.Runtime.Start(ctx, containerOf(record))
}

// Configure gives the guest of a container that has just started its environment.
func (e *Engine) Configure(ctx context.Context, r records.Sandbox, config guestapi.Config) (guestapi.Status, error) {
	status, err := Ask(ctx, e, r.Current, guestapi.Configure, config)
	if sandbox.CodeOf(err) == guestapi.CodeNotReady {
		err = sandbox.CodeFailed.Errorf("the container stopped as soon as it started: check that the image is for this machine's architecture, that its user exists, and that memory is enough")
	}
	return status, err
}

// Stop returns once a container has no processes.
func (e *Engine) Stop(ctx context.Context, r records.Sandbox) error {
	return e.Runtime.Stop(ctx, r.Current.Container)
}

// Quiesce thaws a container and ends its turns and every process but the guest. If the guest does
// not do that, the container is stopped.
func (e *Engine) Quiesce(ctx context.Context, r records.Sandbox) (guestapi.Quiesced, error) {
	if err := e.Runtime.Thaw(ctx, r.Current.Container); err != nil {
		return guestapi.Quiesced{}, err
	}
	quiesced, err := Ask(ctx, e, r.Current, guestapi.Quiesce, guestapi.None{})
	if err == nil || ctx.Err() != nil {
		return quiesced, err
	}
	e.Log.Warn("stopping a container whose guest did not quiesce", "sandbox", r.Name, "error", err)
	return quiesced, e.Runtime.Stop(ctx, r.Current.Container)
}

// StopStalled stops a running container whose guest does not answer on a new connection either.
// That ends its turns, and a helper can read its volumes.
func (e *Engine) StopStalled(ctx context.Context, container string) {
	if err := e.Probe(ctx, records.Sandbox{Name: container, Current: records.Placement{Container: container}}); err != nil {
		e.Log.Warn("cannot check on a guest that does not answer", "container", container, "error", err)
	}
}

// Remove removes all that a placement names.
func (e *Engine) Remove(ctx context.Context, p records.Placement) error {
	if p.Workspace != "" {
		if err := e.removeHelper(ctx, p); err != nil {
			return err
		}
	}
	if err := e.Runtime.Remove(ctx, runtimes.Containers, p.Container); err != nil {
		return err
	}
	return errors.Join(
		e.Runtime.Remove(ctx, runtimes.Volumes, p.Workspace),
		e.Runtime.Remove(ctx, runtimes.Volumes, p.State),
		e.Runtime.Remove(ctx, runtimes.Snapshots, p.System),
	)
}
