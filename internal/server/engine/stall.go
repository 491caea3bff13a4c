package engine

import (
	"context"
	"errors"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// StopStalled is [Engine.ProbeGuest] for a container whose guest has stopped answering on its
// connection. The guest gets one more chance, on a new connection.
func (e *Engine) StopStalled(ctx context.Context, container string) {
	// Only the container's name is known here, so it stands for the sandbox's in the log.
	record := records.Sandbox{Name: container, Current: records.Placement{Container: container}}
	if err := e.ProbeGuest(ctx, record); err != nil {
		e.Log.Warn("cannot check on a guest that does not answer", "container", container, "error", err)
	}
}

// ProbeGuest stops a running container whose guest does not answer, since such a guest enforces no
// turn's deadline. That ends its turns, and lets a helper container read its volumes.
func (e *Engine) ProbeGuest(ctx context.Context, record records.Sandbox) error {
	state, err := e.containerState(ctx, record.Current.Container)
	if state != sandbox.Running {
		return err
	}
	_, err = e.Status(ctx, record.Current)
	return e.stopIfTimedOut(ctx, record, err)
}

// stopIfTimedOut takes the error of a [QuickCall], and stops the container if its guest did not answer in time.
func (e *Engine) stopIfTimedOut(ctx context.Context, record records.Sandbox, askErr error) error {
	if sandbox.CodeOf(askErr) != "" {
		return nil // Either the guest has answered, or it is not running.
	}
	timedOut := ctx.Err() == nil && errors.Is(askErr, context.DeadlineExceeded)
	if !timedOut {
		return askErr
	}
	// A container that was paused meanwhile has a reason not to answer.
	state, err := e.containerState(ctx, record.Current.Container)
	if state != sandbox.Running {
		return err
	}
	e.Log.Warn("stopping a container whose guest does not answer", "sandbox", record.Name)
	return e.Stop(ctx, record)
}
