package docker

import (
	"cmp"
	"context"
	"errors"

	"github.com/docker/docker/api/types/container"

	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// stopSeconds is short since a sandbox is quiesced before it is stopped.
const stopSeconds = 2

// findContainer returns nil for a container that does not exist or is not this installation's.
func (r *Runtime) findContainer(ctx context.Context, name string) (*container.InspectResponse, error) {
	if name == "" {
		return nil, nil
	}
	found, err := callWithin(ctx, r.timeouts.read, func(ctx context.Context) (container.InspectResponse, error) {
		return r.client.ContainerInspect(ctx, name)
	})
	if err != nil || !r.owns(name, found.Config.Labels) {
		return nil, ignoreMissing(err)
	}
	return &found, nil
}

// containerAction does something to a container that has just been inspected.
type containerAction func(context.Context, *container.InspectResponse) error

// withContainer calls act with a container of ours, and returns errIfAbsent if there is none.
func (r *Runtime) withContainer(ctx context.Context, name string, errIfAbsent error, act containerAction) error {
	found, err := r.findContainer(ctx, name)
	if found == nil {
		return cmp.Or(err, errIfAbsent)
	}
	return act(ctx, found)
}

// changeContainer is [Runtime.withContainer] as a [runChange].
func (r *Runtime) changeContainer(ctx context.Context, name string, errIfAbsent error, act containerAction) error {
	return runChange(ctx, r.timeouts.change, func(ctx context.Context) error {
		return r.withContainer(ctx, name, errIfAbsent, act)
	})
}

var errGone = sandbox.CodeFailed.Errorf("the sandbox's container is gone")

// Start implements [runtimes.Runtime].
func (r *Runtime) Start(ctx context.Context, described runtimes.Container) error {
	name := described.Name
	return r.changeContainer(ctx, name, errGone, func(ctx context.Context, c *container.InspectResponse) error {
		if c.State.Running {
			return nil
		}
		if err := r.updateLimits(ctx, c, described); err != nil {
			return err
		}
		stream, err := r.attach(ctx, name, c.ID)
		if err != nil {
			return err
		}
		if err := r.client.ContainerStart(ctx, c.ID, container.StartOptions{}); err != nil {
			closeErr := stream.Close()
			return errors.Join(finalIfRefused(err), closeErr)
		}
		r.firstStreams.Store(name, stream)
		return nil
	})
}

// updateLimits gives a container the limits in its description, if it has others.
func (r *Runtime) updateLimits(ctx context.Context, c *container.InspectResponse, described runtimes.Container) error {
	want := resourceLimits(described.Limits)
	if want.Memory == c.HostConfig.Memory && want.CPUQuota == c.HostConfig.CPUQuota {
		return nil
	}
	updated, err := r.client.ContainerUpdate(ctx, c.ID, container.UpdateConfig{Resources: want})
	if err != nil {
		return finalIfRefused(err)
	}
	r.logWarnings(described.Name, updated.Warnings)
	return nil
}

// Pause implements [runtimes.Runtime].
func (r *Runtime) Pause(ctx context.Context, name string) error {
	return r.changeContainer(ctx, name, errGone, func(ctx context.Context, c *container.InspectResponse) error {
		switch {
		case c.State.Paused:
			return nil
		case !c.State.Running:
			return sandbox.CodeFailed.Errorf("the sandbox's container has stopped")
		}
		return r.client.ContainerPause(ctx, c.ID)
	})
}

// Thaw implements [runtimes.Runtime].
func (r *Runtime) Thaw(ctx context.Context, name string) error {
	return r.changeContainer(ctx, name, nil, r.thaw)
}

func (r *Runtime) thaw(ctx context.Context, c *container.InspectResponse) error {
	if !c.State.Paused {
		return nil
	}
	return r.client.ContainerUnpause(ctx, c.ID)
}

// Stop implements [runtimes.Runtime].
func (r *Runtime) Stop(ctx context.Context, name string) error {
	return r.changeContainer(ctx, name, nil, func(ctx context.Context, c *container.InspectResponse) error {
		if err := r.thaw(ctx, c); err != nil || !c.State.Running {
			return err
		}
		if err := r.client.ContainerStop(ctx, c.ID, container.StopOptions{Timeout: new(stopSeconds)}); err != nil {
			return ignoreMissing(err)
		}
		stopped, failed := r.client.ContainerWait(ctx, c.ID, container.WaitConditionNotRunning)
		select {
		case <-stopped:
			return nil
		case err := <-failed:
			return ignoreMissing(err)
		}
	})
}

// Snapshot implements [runtimes.Runtime].
func (r *Runtime) Snapshot(ctx context.Context, name, image, sandboxID string) error {
	commit := func(ctx context.Context, c *container.InspectResponse) error {
		state, err := r.Inspect(ctx, runtimes.Snapshots, image)
		if err != nil || state != runtimes.Absent {
			return err
		}
		_, err = r.client.ContainerCommit(ctx, c.ID, container.CommitOptions{
			Reference: image,
			Pause:     !c.State.Paused,
			Config:    &container.Config{Labels: r.labels(sandboxID)},
		})
		return err
	}
	return runChange(ctx, r.timeouts.bulk, func(ctx context.Context) error {
		return r.withContainer(ctx, name, errGone, commit)
	})
}
