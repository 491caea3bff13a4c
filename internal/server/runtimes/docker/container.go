package docker

import (
	"cmp"
	"context"
	"errors"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/volume"

	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// Paths in a container.
const (
	guestDir  = "/respawn/bin"
	guestPath = guestDir + "/respawn-guest"
	stateDir  = "/respawn/state"
	runDir    = "/respawn/run"
	socket    = runDir + "/guest.sock"
)

const (
	maxProcesses = 4096
	cpuPeriod    = 100_000
	// stopSeconds is short since a sandbox is quiesced before it is stopped.
	stopSeconds = 2
)

// capabilities are what the guest needs to restore files and run children as another user, which is
// also what a package manager needs.
var capabilities = []string{"CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"}

// Create implements [runtimes.Runtime].
func (r *Runtime) Create(ctx context.Context, c runtimes.Container) (string, error) {
	var id string
	err := change(ctx, r.timeouts.change, func(ctx context.Context) (err error) {
		id, err = r.create(ctx, c)
		return err
	})
	if err != nil {
		return "", err
	}
	return id, nil
}

func (r *Runtime) create(ctx context.Context, c runtimes.Container) (string, error) {
	if err := r.creating.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer r.creating.Release(1)
	image, err := r.inspectImage(ctx, c.Image)
	if err != nil {
		return "", final(err)
	}
	guest, err := r.guestVolume(ctx, c.Image)
	if err != nil {
		return "", err
	}
	network, err := r.network(ctx, c.Network)
	if err != nil {
		return "", err
	}
	for _, name := range []string{c.Workspace, c.State} {
		made, err := r.engine.VolumeCreate(ctx, volume.CreateOptions{Name: name, Labels: r.labels(c.SandboxID)})
		if err != nil {
			return "", err
		}
		if !r.owns(name, made.Labels) {
			return "", sandbox.CodeFailed.Errorf("the volume %s exists and is not this installation's", name)
		}
	}
	labels := r.labels(c.SandboxID)
	if image.Config != nil {
		labels[labelUser] = image.Config.User
		if user, isSnapshot := image.Config.Labels[labelUser]; isSnapshot {
			labels[labelUser] = user
		}
	}
	created, err := r.engine.ContainerCreate(ctx, &container.Config{
		Image: c.Image, User: "0:0", WorkingDir: "/", Labels: labels,
		StopSignal: "SIGTERM", OpenStdin: true, StdinOnce: true,
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		Entrypoint:  []string{guestPath},
		Cmd: []string{
			"serve", "--workspace", sandbox.WorkspaceDir, "--state", stateDir, "--run", runDir, "--socket", socket,
			"--stdio", "--marker", c.Workspace, "--user", cmp.Or(labels[labelUser], "0"),
		},
	}, &container.HostConfig{
		Init: new(true), NetworkMode: container.NetworkMode(network), Resources: resources(c.Limits),
		CapDrop: []string{"ALL"}, CapAdd: capabilities,
		Tmpfs:     map[string]string{runDir: "mode=755,size=1m"},
		LogConfig: container.LogConfig{Type: "none"}, // its output is the worker's stream
		Mounts: []mount.Mount{
			mounted(guest, guestDir, true),
			mounted(c.Workspace, sandbox.WorkspaceDir, false),
			mounted(c.State, stateDir, false),
		},
	}, nil, nil, c.Name)
	r.logWarnings(c.Name, created.Warnings)
	if !errdefs.IsConflict(err) {
		return created.ID, final(err)
	}
	existing, findErr := r.find(ctx, c.Name)
	if existing == nil {
		return "", cmp.Or(findErr, err)
	}
	return existing.ID, nil
}

func mounted(name, target string, readOnly bool) mount.Mount {
	return mount.Mount{
		Type: mount.TypeVolume, Source: name, Target: target, ReadOnly: readOnly,
		VolumeOptions: &mount.VolumeOptions{NoCopy: true},
	}
}

// resources uses a quota for CPUs since, unlike NanoCPUs, an update can lift it.
func resources(limits runtimes.Limits) container.Resources {
	return container.Resources{
		PidsLimit: new(int64(maxProcesses)), Memory: int64(limits.Memory), MemorySwap: int64(limits.Memory),
		CPUPeriod: cpuPeriod, CPUQuota: cmp.Or(int64(limits.CPUs*cpuPeriod), -1),
	}
}

// find returns nil for a container that does not exist or is not this installation's.
func (r *Runtime) find(ctx context.Context, name string) (*container.InspectResponse, error) {
	if name == "" {
		return nil, nil
	}
	found, err := within(ctx, r.timeouts.read, func(ctx context.Context) (container.InspectResponse, error) {
		return r.engine.ContainerInspect(ctx, name)
	})
	if err != nil || !r.owns(name, found.Config.Labels) {
		return nil, ignoreMissing(err)
	}
	return &found, nil
}

// containerAction does something to a container that has just been inspected.
type containerAction func(context.Context, *container.InspectResponse) error

// withContainer calls act with a container of ours, and returns missing if there is none.
func (r *Runtime) withContainer(ctx context.Context, name string, missing error, act containerAction) error {
	found, err := r.find(ctx, name)
	if found == nil {
		return cmp.Or(err, missing)
	}
	return act(ctx, found)
}

// changeContainer is [Runtime.withContainer] as a [change].
func (r *Runtime) changeContainer(ctx context.Context, name string, missing error, act containerAction) error {
	return change(ctx, r.timeouts.change, func(ctx context.Context) error {
		return r.withContainer(ctx, name, missing, act)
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
		want := resources(described.Limits)
		if want.Memory != c.HostConfig.Memory || want.CPUQuota != c.HostConfig.CPUQuota {
			updated, err := r.engine.ContainerUpdate(ctx, c.ID, container.UpdateConfig{Resources: want})
			if err != nil {
				return final(err)
			}
			r.logWarnings(name, updated.Warnings)
		}
		stream, err := r.attach(ctx, name, c.ID)
		if err != nil {
			return err
		}
		if err := r.engine.ContainerStart(ctx, c.ID, container.StartOptions{}); err != nil {
			return errors.Join(final(err), stream.Close())
		}
		r.attached.Store(name, stream)
		return nil
	})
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
		return r.engine.ContainerPause(ctx, c.ID)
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
	return r.engine.ContainerUnpause(ctx, c.ID)
}

// Stop implements [runtimes.Runtime].
func (r *Runtime) Stop(ctx context.Context, name string) error {
	return r.changeContainer(ctx, name, nil, func(ctx context.Context, c *container.InspectResponse) error {
		if err := r.thaw(ctx, c); err != nil || !c.State.Running {
			return err
		}
		if err := r.engine.ContainerStop(ctx, c.ID, container.StopOptions{Timeout: new(stopSeconds)}); err != nil {
			return ignoreMissing(err)
		}
		stopped, failed := r.engine.ContainerWait(ctx, c.ID, container.WaitConditionNotRunning)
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
		if state, err := r.Inspect(ctx, runtimes.Snapshots, image); err != nil || state != "" {
			return err
		}
		_, err := r.engine.ContainerCommit(ctx, c.ID, container.CommitOptions{
			Reference: image, Pause: !c.State.Paused, Config: &container.Config{Labels: r.labels(sandboxID)},
		})
		return err
	}
	return change(ctx, r.timeouts.bulk, func(ctx context.Context) error {
		return r.withContainer(ctx, name, errGone, commit)
	})
}
