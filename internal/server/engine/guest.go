package engine

import (
	"context"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

const (
	// quickCallTimeout is how long a guest gets for a call that it answers at once.
	quickCallTimeout = 15 * time.Second
	// dialTimeout comes before that. It gives a runtime the time to find out that the fault is an outage.
	dialTimeout = 25 * time.Second
	// pausedPollInterval is how often a paused container is inspected by a caller that waits for it to run.
	pausedPollInterval = 250 * time.Millisecond
)

// Guest returns the guest of a container that is running, and otherwise [steps.ErrNotRunning].
func (e *Engine) Guest(ctx context.Context, placement records.Placement) (*guestapi.Client, error) {
	state, err := e.containerState(ctx, placement.Container)
	if err != nil {
		return nil, err
	}
	if state != sandbox.Running {
		return nil, steps.ErrNotRunning
	}
	return e.Runtime.Guest(ctx, placement.Container)
}

// AwaitGuest is [Engine.Guest] for a caller that can wait out a pause. While the container is paused,
// either this waits or the first call to the guest does.
func (e *Engine) AwaitGuest(ctx context.Context, placement records.Placement) (*guestapi.Client, error) {
	if guest := e.Runtime.Connected(placement.Container); guest != nil {
		return guest, nil
	}
	for {
		state, err := e.containerState(ctx, placement.Container)
		switch {
		case err != nil:
			return nil, err
		case state == sandbox.Running:
			return e.Runtime.Guest(ctx, placement.Container)
		case state != sandbox.Paused:
			return nil, steps.ErrNotRunning
		}
		if err := pace.Sleep(ctx, pausedPollInterval); err != nil {
			return nil, err
		}
	}
}

// isNotRunning reports whether a call failed because the container is not running, or its guest admits nothing.
func isNotRunning(err error) bool { return sandbox.CodeOf(err) == guestapi.CodeNotReady }

// QuickCall makes a call that a guest answers at once, and gives up on one that does not. If the stream is cut, it
// makes the call once more, since that says nothing of the guest.
func QuickCall[In, Out any](
	ctx context.Context, e *Engine, placement records.Placement, call guestapi.Call[In, Out], in In,
) (out Out, err error) {
	for range 2 {
		var guest *guestapi.Client
		dialCtx, cancelDial := context.WithTimeout(ctx, dialTimeout)
		guest, err = e.Runtime.Guest(dialCtx, placement.Container)
		cancelDial()
		if err != nil {
			return out, err
		}
		callCtx, cancel := context.WithTimeout(ctx, quickCallTimeout)
		out, err = call.Do(callCtx, guest, in)
		cancel()
		if err == nil || !guest.WasCut() {
			break
		}
	}
	return out, err
}

// Status returns the state of a running container's guest.
func (e *Engine) Status(ctx context.Context, placement records.Placement) (guestapi.Status, error) {
	return QuickCall(ctx, e, placement, guestapi.GetStatus, guestapi.None{})
}

// IdleFor returns how long a running sandbox has been unused, or 0 while it is in use.
func (e *Engine) IdleFor(ctx context.Context, placement records.Placement) (time.Duration, error) {
	status, err := e.Status(ctx, placement)
	return status.IdleFor, err
}
