package activities

import (
	"context"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Inspect returns what the host has of a placement.
func (a *Activities) Inspect(ctx context.Context, placement records.Placement) (records.Observation, error) {
	found, err := a.engine.Observe(ctx, placement)
	found.StopLosesSystem = a.engine.StopLosesSystem()
	if found.Container == sandbox.Running {
		// A guest that does not answer has the zero status, which says that it is not ready.
		status, err := a.engine.Status(ctx, placement)
		if runtimes.IsOutage(err) {
			return found, err
		}
		found.Ready = status.Ready
		found.Closed = status.Closed
	}
	if ctx.Err() != nil {
		return found, ctx.Err()
	}
	return found, err
}

// Prepare checks a sandbox's network and secrets and, if its placement has no image yet, gets one. So
// what would keep it from starting is known before anything is stopped.
func (a *Activities) Prepare(ctx context.Context, in steps.PrepareInput) (steps.PrepareResult, error) {
	return a.engine.Prepare(ctx, in)
}

// CreateContainer makes a placement's container and volumes, and returns the container's id.
func (a *Activities) CreateContainer(ctx context.Context, record records.Sandbox) (string, error) {
	return a.engine.Create(ctx, record)
}

// StartContainer runs the container and gives its guest the spec's environment and secrets.
func (a *Activities) StartContainer(ctx context.Context, in steps.StartStopInput) (guestapi.Status, error) {
	// The secrets are looked up first, so that no other sandbox is stopped for one that cannot start.
	config, err := a.engine.GuestConfig(ctx, in.Record)
	if err != nil {
		return guestapi.Status{}, err
	}
	if !in.KeepsSlot {
		if err := a.fleet.MakeRoom(ctx, in.Record.ID, a.stopIfIdle); err != nil {
			return guestapi.Status{}, err
		}
	}
	err = a.fleet.WhileReserved(ctx, in.Record.ID, func() error { return a.engine.Start(ctx, in.Record) })
	if err != nil {
		return guestapi.Status{}, err
	}
	return a.engine.Configure(ctx, in.Record, config)
}

// stopIfIdle asks another sandbox's entity to stop it, which declines if the sandbox is in use or has other work.
func (a *Activities) stopIfIdle(ctx context.Context, name string) bool {
	result, err := a.dispatch.Run(ctx, wire.Request{
		ID:        "make-room-" + records.NewID(),
		Op:        wire.Stop,
		Sandbox:   name,
		Auto:      true,
		AtOnce:    true,
		IfIdleFor: time.Nanosecond,
	})
	return err == nil && !result.Declined
}

// StopContainer returns once the container has no processes.
func (a *Activities) StopContainer(ctx context.Context, in steps.StartStopInput) error {
	if !in.KeepsSlot {
		defer a.fleet.Unreserve(ctx, in.Record.ID)
		return a.engine.Stop(ctx, in.Record)
	}
	// The operation starts a container again, and no other sandbox may take its slot meanwhile.
	if err := a.fleet.Reserve(ctx, in.Record.ID); err != nil {
		return err
	}
	defer a.fleet.ReportSoon()
	return a.engine.Halt(ctx, in.Record)
}

// PauseContainer freezes the container's processes.
func (a *Activities) PauseContainer(ctx context.Context, record records.Sandbox) error {
	return a.engine.Pause(ctx, record)
}

// ThawContainer lets the container's processes go on, and its guest admit turns again.
func (a *Activities) ThawContainer(ctx context.Context, placement records.Placement) (guestapi.Status, error) {
	return a.engine.Reopen(ctx, placement)
}

// CloseIfIdle has the guest admit nothing more, unless it has been used lately.
func (a *Activities) CloseIfIdle(ctx context.Context, in steps.IdleInput) (guestapi.Status, error) {
	return engine.QuickCall(ctx, a.engine, in.Placement, guestapi.CloseIfIdle, in.For)
}

// Quiesce ends live turns and every process but the guest.
func (a *Activities) Quiesce(ctx context.Context, record records.Sandbox) (guestapi.Quiesced, error) {
	return a.engine.Quiesce(ctx, record)
}

// CheckEgress refuses an allowlist that would not hold for a container with processes.
func (a *Activities) CheckEgress(ctx context.Context, record records.Sandbox) error {
	return a.engine.CheckEgress(ctx, record)
}

// ApplyEgress gives the gateway the rules of a sandbox whose container has processes.
func (a *Activities) ApplyEgress(ctx context.Context, record records.Sandbox) error {
	return a.engine.ApplyEgress(ctx, record)
}

// RemoveResources removes the container, volumes and image that a placement names.
func (a *Activities) RemoveResources(ctx context.Context, placement records.Placement) error {
	defer a.fleet.ReportSoon()
	return a.engine.Remove(ctx, placement)
}

// RemoveStrays removes all that the host has of a sandbox, but for what is to be kept.
func (a *Activities) RemoveStrays(ctx context.Context, in steps.StraysInput) error {
	defer a.fleet.Unreserve(ctx, in.SandboxID)
	return a.engine.RemoveStrays(ctx, in.SandboxID, in.Kept)
}

// SnapshotSystem saves a container's own file system as an image.
func (a *Activities) SnapshotSystem(ctx context.Context, in steps.SnapshotInput) error {
	return a.engine.SnapshotSystem(ctx, in.Container, in.Image, in.SandboxID)
}
