package activities

import (
	"context"
	"fmt"
	"strings"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/secrets"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

// Inspect returns what the host has of a placement.
func (a *Activities) Inspect(ctx context.Context, p records.Placement) (records.Observation, error) {
	found, err := a.host.Look(ctx, p)
	if found.Container == sandbox.Running {
		status, _ := engine.Ask(ctx, a.host, p, guestapi.GetStatus, guestapi.None{}) // one that does not answer is not ready
		found.Ready, found.Closed = status.Ready, status.Closed
	}
	if ctx.Err() != nil {
		return found, ctx.Err()
	}
	return found, err
}

// Prepare finds a sandbox's secrets and, if its placement has no image yet, gets one. So what would
// keep it from starting is known before anything is stopped.
func (a *Activities) Prepare(ctx context.Context, r records.Sandbox) (steps.PrepareResult, error) {
	prepared, spec := steps.PrepareResult{Image: r.Current.Image, System: r.Current.System}, r.Settings.Spec
	if _, err := a.host.Config(ctx, r); err != nil {
		return prepared, err
	}
	credentials, err := a.host.Secrets.Credentials(ctx, secrets.Subject{Sandbox: r.Name, Spec: spec}, spec.Agent)
	if names := agents.Credentials(spec.Agent); len(names) > 0 && len(credentials) == 0 && spec.Env[names[0]] == "" {
		prepared.Notices = append(prepared.Notices, fmt.Sprintf("%s has no login: add %s to %s", spec.Agent, strings.Join(names, " or "), a.host.Secrets.File))
	}
	if err != nil || prepared.Image != "" {
		return prepared, err
	}
	image := spec.Image
	switch state, err := a.host.Runtime.Inspect(ctx, runtimes.Snapshots, prepared.System); {
	case err != nil:
		return prepared, err
	case state != "":
		image = prepared.System
	default:
		prepared.System = ""
	}
	prepared.Image, err = a.host.Runtime.Prepare(ctx, image, func(progress string) { pace.Say(ctx, progress) })
	return prepared, err
}

// CreateContainer makes a placement's container and volumes, and returns the container's id.
func (a *Activities) CreateContainer(ctx context.Context, r records.Sandbox) (string, error) {
	return a.host.Create(ctx, r)
}

// StartContainer runs the container and gives its guest the spec's environment and secrets.
func (a *Activities) StartContainer(ctx context.Context, in steps.StartStopInput) (guestapi.Status, error) {
	return a.host.Start(ctx, in.Record, in.HasPlace)
}

// StopContainer returns once the container has no processes.
func (a *Activities) StopContainer(ctx context.Context, in steps.StartStopInput) error {
	return a.host.Stop(ctx, in.Record, in.HasPlace)
}

// PauseContainer freezes the container's processes.
func (a *Activities) PauseContainer(ctx context.Context, r records.Sandbox) error {
	return a.host.Pause(ctx, r)
}

// ThawContainer lets the container's processes go on, and its guest admit turns again.
func (a *Activities) ThawContainer(ctx context.Context, p records.Placement) (guestapi.Status, error) {
	if err := a.host.Runtime.Thaw(ctx, p.Container); err != nil {
		return guestapi.Status{}, err
	}
	status, err := engine.Ask(ctx, a.host, p, guestapi.Open, guestapi.None{})
	if err != nil {
		return guestapi.Status{Closed: true}, ctx.Err()
	}
	return status, nil
}

// CloseIfIdle has the guest admit nothing more, unless it has been used lately.
func (a *Activities) CloseIfIdle(ctx context.Context, in steps.IdleInput) (guestapi.Status, error) {
	return engine.Ask(ctx, a.host, in.Placement, guestapi.CloseIfIdle, in.For)
}

// Quiesce ends live turns and every process but the guest.
func (a *Activities) Quiesce(ctx context.Context, r records.Sandbox) (guestapi.Quiesced, error) {
	return a.host.Quiesce(ctx, r)
}

// RemoveResources removes the container, volumes and image that a placement names.
func (a *Activities) RemoveResources(ctx context.Context, p records.Placement) error {
	return a.host.Remove(ctx, p)
}

// RemoveStrays removes all else that the host has of a sandbox.
func (a *Activities) RemoveStrays(ctx context.Context, in steps.StraysInput) error {
	return a.host.RemoveStrays(ctx, in.SandboxID, in.Kept)
}

// SnapshotSystem saves a container's own file system as an image.
func (a *Activities) SnapshotSystem(ctx context.Context, in steps.SnapshotInput) error {
	return a.host.Runtime.Snapshot(ctx, in.Container, in.Image, in.SandboxID)
}
