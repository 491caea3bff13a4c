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
		Name:          placement.Container,
		SandboxID:     record.ID,
		Image:         placement.Image,
		Network:       spec.Network,
		BehindGateway: isBehindGateway(record),
		Workspace:     placement.Workspace,
		State:         placement.StateVolume,
		Limits:        runtimes.Limits{CPUs: spec.CPUs, Memory: spec.Memory, Disk: spec.Disk},
		Install:       runtimeInstall(record.Install),
	}
}

// Create makes a sandbox's container and volumes, and returns the container's id.
func (e *Engine) Create(ctx context.Context, record records.Sandbox) (string, error) {
	return e.Runtime.Create(ctx, containerOf(record))
}

// Start runs a sandbox's container. Its guest does nothing until it has had [Engine.Configure].
func (e *Engine) Start(ctx context.Context, record records.Sandbox) error {
	if err := e.checkHostConfines(ctx, record); err != nil {
		return err
	}
	// In a pool, a helper and the container must not have the volumes at once.
	unlock, err := e.lockInPool(ctx, record.Current)
	if err != nil {
		return err
	}
	defer unlock()
	return e.Runtime.Start(ctx, containerOf(record))
}

// Configure gives the guest of a container that has just started its environment, its way to the gateway and its
// install.
func (e *Engine) Configure(
	ctx context.Context, record records.Sandbox, config guestapi.Config,
) (guestapi.Status, error) {
	var notice string
	if isBehindGateway(record) {
		var err error
		if notice, err = e.checkConfinement(ctx, record); err != nil {
			return guestapi.Status{}, err
		}
		if config.Gateway, err = e.openGateway(ctx, record); err != nil {
			return guestapi.Status{}, err
		}
	}
	status, err := QuickCall(ctx, e, record.Current, guestapi.Configure, config)
	status.Notice = notice
	if isNotRunning(err) {
		return status, sandbox.CodeFailed.Errorf("the container stopped as soon as it started: " +
			"check that the image is for this machine's architecture, that its user exists, and that memory is enough")
	}
	if err != nil {
		return status, err
	}
	return status, e.completeSystem(ctx, record)
}

// Stop returns once a container has no processes.
func (e *Engine) Stop(ctx context.Context, record records.Sandbox) error {
	return e.Runtime.Stop(ctx, record.Current.Container)
}

// Reopen thaws a container, and has its guest admit turns again. A guest that does not answer is
// reported as closed and not ready, so that the workflow starts the container afresh.
func (e *Engine) Reopen(ctx context.Context, placement records.Placement) (guestapi.Status, error) {
	if err := e.Runtime.Thaw(ctx, placement.Container); err != nil {
		return guestapi.Status{}, err
	}
	status, err := QuickCall(ctx, e, placement, guestapi.Open, guestapi.None{})
	if runtimes.IsOutage(err) {
		return guestapi.Status{}, err
	}
	if err != nil {
		return guestapi.Status{Closed: true}, ctx.Err()
	}
	return status, nil
}

// Quiesce thaws a container and ends its turns and every process but the guest. If the guest does
// not do that, the container is stopped.
func (e *Engine) Quiesce(ctx context.Context, record records.Sandbox) (guestapi.Quiesced, error) {
	if err := e.Runtime.Thaw(ctx, record.Current.Container); err != nil {
		return guestapi.Quiesced{}, err
	}
	quiesced, err := QuickCall(ctx, e, record.Current, guestapi.Quiesce, guestapi.None{})
	if ctx.Err() != nil || runtimes.IsOutage(err) {
		return quiesced, err
	}
	e.trySaveServerOutput(ctx, record)
	e.trySaveConnections(ctx, record)
	if err == nil {
		return quiesced, nil
	}
	if !isNotRunning(err) {
		e.Log.Warn("stopping a container whose guest did not quiesce", "sandbox", record.Name, "error", err)
	}
	return quiesced, e.Halt(ctx, record)
}

// Remove removes all that a placement names.
func (e *Engine) Remove(ctx context.Context, placement records.Placement) error {
	if placement.Workspace != "" {
		if err := e.removeHelper(ctx, placement); err != nil {
			return err
		}
	}
	if err := e.Runtime.Remove(ctx, runtimes.Containers, placement.Container); err != nil {
		return err
	}
	// None of these depends on another, so each is tried even if an earlier one has failed.
	workspaceErr := e.Runtime.Remove(ctx, runtimes.Volumes, placement.Workspace)
	stateErr := e.Runtime.Remove(ctx, runtimes.Volumes, placement.StateVolume)
	snapshotErr := e.Runtime.Remove(ctx, runtimes.Snapshots, placement.System)
	return errors.Join(workspaceErr, stateErr, snapshotErr)
}
