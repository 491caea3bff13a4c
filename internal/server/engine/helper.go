package engine

import (
	"context"
	"errors"
	"strings"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// A helper is a short-lived container that mounts a sandbox's volumes, so that they can be read while
// the sandbox's own container is not running. It has no network and no secrets. A pod that is halted or paused runs
// the helper's guest itself, since no second pod may have its claims.

var errNoWorkspace = sandbox.CodeNotFound.Errorf("the sandbox's workspace volume is gone")

func isHelper(container string) bool {
	return strings.HasSuffix(container, records.Placement{}.Helper())
}

// readVolumes calls read with a guest that has the sandbox's volumes: its own if that is running, and
// otherwise a helper's. It holds the sandbox's lock meanwhile.
func (e *Engine) readVolumes(ctx context.Context, record records.Sandbox, read func(*guestapi.Client) error) error {
	unlock, err := e.lockVolumes(ctx, record)
	if err != nil {
		return err
	}
	defer unlock()

	found, err := e.Observe(ctx, record.Current)
	switch {
	case err != nil:
		return err
	case !found.Workspace:
		return errNoWorkspace
	case found.Container == sandbox.Running:
		return e.readThrough(ctx, record.Current.Container, read)
	}
	inside, err := e.helperInside(ctx, record.Current.Container)
	if err != nil {
		return err
	}
	if inside == nil {
		return e.readThroughHelper(ctx, record, found, read)
	}
	defer inside.Close()
	return read(inside)
}

func (e *Engine) readThroughHelper(
	ctx context.Context, record records.Sandbox, found records.Observation, read func(*guestapi.Client) error,
) (err error) {
	// The volumes of an old placement are being swept, and creating a helper would make them anew.
	if err := e.checkStillCurrent(ctx, record); err != nil {
		return err
	}
	placement := record.Current
	helper := runtimes.Container{
		Name:      placement.Helper(),
		SandboxID: record.ID,
		Image:     placement.Image,
		Network:   sandbox.NetworkNone,
		Workspace: placement.Workspace,
		State:     placement.StateVolume,
		IsHelper:  true,
	}
	if !found.StateVolume {
		// An empty volume under the lost one's name would later be taken for the sandbox's own.
		helper.State = placement.Helper()
	}
	defer func() { err = errors.Join(err, e.removeHelper(ctx, placement)) }()
	err = e.startHelper(forImageOf(ctx, record), helper, record.Settings.Spec.Image)
	if sandbox.CodeOf(err) == records.CodeStranded {
		return e.explainStranded(ctx, record, found, err)
	}
	if err != nil {
		return err
	}
	return e.readThrough(ctx, helper.Name, read)
}

func (e *Engine) readThrough(ctx context.Context, container string, read func(*guestapi.Client) error) error {
	guest, err := e.Runtime.Guest(ctx, container)
	if isNotRunning(err) {
		// The container has just stopped. Without its code the error is retried, and then a helper is used.
		return errors.New(err.Error())
	}
	if err != nil {
		return err
	}
	return read(guest)
}

// startHelper falls back on the spec's image, since the one that the sandbox ran on can be pruned once
// its container is gone, or be dropped by its registry.
func (e *Engine) startHelper(ctx context.Context, helper runtimes.Container, specImage string) error {
	err := e.createAndStart(ctx, helper)
	if sandbox.CodeOf(err) != sandbox.CodeFailed {
		return err
	}
	helper.Image, err = e.getImage(ctx, specImage, func(string) {})
	if err != nil {
		return err
	}
	return e.createAndStart(ctx, helper)
}

func (e *Engine) createAndStart(ctx context.Context, container runtimes.Container) error {
	if _, err := e.Runtime.Create(ctx, container); err != nil {
		return err
	}
	return e.Runtime.Start(ctx, container)
}

// explainStranded is for volumes that no helper could be given.
func (e *Engine) explainStranded(
	ctx context.Context, record records.Sandbox, before records.Observation, why error,
) error {
	now, err := e.Observe(ctx, record.Current)
	switch {
	case err != nil:
		return err
	case now != before:
		// A volume has just gone. Without its code the error is retried, and then that is seen.
		return errors.New(why.Error())
	}
	return sandbox.CodeFailed.Errorf(
		"the sandbox's files cannot be read, as %v; to go on from its last checkpoint: respawn recycle --force %s",
		why, record.Name)
}

// removeHelper removes a placement's helper, and the volume that stood in for a lost state volume.
func (e *Engine) removeHelper(ctx context.Context, placement records.Placement) error {
	if err := e.Runtime.Remove(ctx, runtimes.Containers, placement.Helper()); err != nil {
		return err
	}
	return e.Runtime.Remove(ctx, runtimes.Volumes, placement.Helper())
}
