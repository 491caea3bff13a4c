// Package podlike is a runtime for the server's tests. It runs local processes, and has none of the
// [runtimes.Capabilities]. Like pods, its containers do not exist while they are stopped.
package podlike

import (
	"context"
	"errors"

	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/runtimes/process"
	"github.com/respawn/respawn/sandbox"
)

// Runtime implements [runtimes.Runtime]. It is not safe to change one container from two goroutines.
type Runtime struct {
	*process.Runtime
}

var _ runtimes.Runtime = Runtime{}

// New returns a runtime that keeps its containers and volumes in dir, and runs the given guest binary.
func New(dir, guest string) Runtime {
	return Runtime{&process.Runtime{Dir: dir, Guest: guest}}
}

// Capabilities implements [runtimes.Runtime].
func (Runtime) Capabilities() runtimes.Capabilities {
	return runtimes.Capabilities{NoSnapshotReason: "a pod cannot be saved as an image"}
}

// Prepare implements [runtimes.Runtime].
func (r Runtime) Prepare(ctx context.Context, image string, progress func(string)) (string, error) {
	if image == "" {
		return "", errors.ErrUnsupported
	}
	return r.Runtime.Prepare(ctx, image, progress)
}

// Create implements [runtimes.Runtime].
func (r Runtime) Create(ctx context.Context, c runtimes.Container) (string, error) {
	if c.Network != sandbox.NetworkDefault && c.Network != sandbox.NetworkNone {
		return "", errors.ErrUnsupported
	}
	id, err := r.Runtime.Create(ctx, c)
	if err != nil {
		return "", err
	}
	return id, r.removeIfStopped(ctx, c.Name)
}

// Start implements [runtimes.Runtime].
func (r Runtime) Start(ctx context.Context, c runtimes.Container) error {
	for _, volume := range []string{c.Workspace, c.State} {
		state, err := r.Inspect(ctx, runtimes.Volumes, volume)
		if err != nil {
			return err
		}
		if state == runtimes.Absent {
			return sandbox.CodeFailed.Errorf("the volume %s is gone", volume)
		}
	}
	if err := r.removeIfStopped(ctx, c.Name); err != nil {
		return err
	}
	if _, err := r.Runtime.Create(ctx, c); err != nil {
		return err
	}
	return r.Runtime.Start(ctx, c)
}

// Pause implements [runtimes.Runtime].
func (Runtime) Pause(context.Context, string) error { return errors.ErrUnsupported }

// Stop implements [runtimes.Runtime].
func (r Runtime) Stop(ctx context.Context, name string) error {
	return r.Remove(ctx, runtimes.Containers, name)
}

func (r Runtime) removeIfStopped(ctx context.Context, name string) error {
	state, err := r.Inspect(ctx, runtimes.Containers, name)
	if err != nil || state != sandbox.Stopped {
		return err
	}
	return r.Remove(ctx, runtimes.Containers, name)
}
