package engine

import (
	"context"
	"errors"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// Each of a runtime's capabilities is acted on in this file, and nowhere else.

// Pause freezes a container, though never in the middle of a checkpoint.
func (e *Engine) Pause(ctx context.Context, record records.Sandbox) error {
	if !e.Runtime.Capabilities().CanFreeze {
		return sandbox.CodeInvalid.Errorf("host %q cannot pause a sandbox; stop it instead: respawn stop %s",
			e.Host, record.Name)
	}
	unlock, err := e.lockVolumes(ctx, record)
	if err != nil {
		return err
	}
	defer unlock()
	e.trySaveServerOutput(ctx, record)
	return e.Runtime.Pause(ctx, record.Current.Container)
}

// Halt is [Engine.Stop] for a container that may be started again in a moment. It keeps the files outside the volumes,
// if the runtime can.
func (e *Engine) Halt(ctx context.Context, record records.Sandbox) error {
	if !e.Runtime.Capabilities().CanHalt {
		return e.Stop(ctx, record)
	}
	return e.Runtime.Halt(ctx, record.Current.Container)
}

// StopLosesSystem reports whether the files outside a container's volumes go when it is stopped.
func (e *Engine) StopLosesSystem() bool { return !e.Runtime.Capabilities().KeepsStoppedContainers }

// helperInside returns a second guest in a container that is halted or paused, or nil if it cannot have one.
func (e *Engine) helperInside(ctx context.Context, container string) (*guestapi.Client, error) {
	if !e.Runtime.Capabilities().CanHalt {
		return nil, nil
	}
	conn, err := e.Runtime.DialHelper(ctx, container)
	if errors.Is(err, runtimes.ErrNotHalted) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return guestapi.NewClient(conn)
}

// SnapshotSystem saves a container's own file system as an image that belongs to another sandbox.
func (e *Engine) SnapshotSystem(ctx context.Context, container, image, sandboxID string) error {
	if capabilities := e.Runtime.Capabilities(); !capabilities.CanSnapshot {
		return sandbox.CodeInvalid.Errorf("--with-system needs Docker: %s", capabilities.NoSnapshotReason)
	}
	return e.Runtime.Snapshot(ctx, container, image, sandboxID)
}

// imageForInstall returns the image that a container on an install is made of.
func (e *Engine) imageForInstall(
	ctx context.Context, box store.Box, install records.Install, base string,
) (string, error) {
	if !e.Runtime.Capabilities().KeepsInstalls {
		return base, nil
	}
	return e.keepInstall(ctx, box, install, base)
}

// completeSystem gives a container what [Engine.imageForInstall] could not put in its image.
func (e *Engine) completeSystem(ctx context.Context, record records.Sandbox) error {
	if record.Install == nil || e.Runtime.Capabilities().KeepsInstalls {
		return nil
	}
	return e.giveInstalledSystem(ctx, record)
}

// getImage returns the id of an image, or for "" of the default one, once the runtime has it.
func (e *Engine) getImage(ctx context.Context, image string, progress func(string)) (string, error) {
	if image == "" && !e.Runtime.Capabilities().HasDefaultImage {
		return "", sandbox.CodeInvalid.Errorf("image: host %q cannot build the default image; "+
			"name one that has the agent, with --image or the worker's --default-image", e.Host)
	}
	return e.Runtime.Prepare(ctx, image, progress)
}

// checkNetwork refuses a network that the runtime cannot give a container.
func (e *Engine) checkNetwork(network string) error {
	isNamed := network != "" && network != sandbox.NetworkDefault && network != sandbox.NetworkNone
	if isNamed && !e.Runtime.Capabilities().HasNamedNetworks {
		return sandbox.CodeInvalid.Errorf("network: host %q has no named networks such as %q; use %s or %s",
			e.Host, network, sandbox.NetworkDefault, sandbox.NetworkNone)
	}
	return nil
}

// withImpliedContainer returns what the runtime has of a placement, as workflows must see it.
//
// To them a Stopped container is one that can be started, and a missing one is lost: a failed restart
// does not bring it back. A runtime that keeps no stopped containers can start one whenever both of its
// volumes exist, so there such a container counts as Stopped.
func (e *Engine) withImpliedContainer(placement records.Placement, found records.Observation) records.Observation {
	onlyContainerIsAbsent := found.Container == runtimes.Absent && found.Workspace && found.StateVolume
	if placement.Container != "" && onlyContainerIsAbsent && !e.Runtime.Capabilities().KeepsStoppedContainers {
		found.Container = sandbox.Stopped
	}
	return found
}
