package docker

import (
	"context"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/volume"

	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

func stateOf(state container.ContainerState) sandbox.State {
	switch state {
	case container.StatePaused:
		return sandbox.Paused
	case container.StateRunning:
		return sandbox.Running
	}
	return sandbox.Stopped
}

// Inspect implements [runtimes.Runtime].
func (r *Runtime) Inspect(ctx context.Context, kind runtimes.Kind, name string) (sandbox.State, error) {
	var labels map[string]string
	switch {
	case name == "":
		return runtimes.Absent, nil
	case kind == runtimes.Containers:
		found, err := r.findContainer(ctx, name)
		if found == nil {
			return runtimes.Absent, err
		}
		return stateOf(found.State.Status), nil
	case kind == runtimes.Volumes:
		found, err := callWithin(ctx, r.timeouts.read, func(ctx context.Context) (volume.Volume, error) {
			return r.client.VolumeInspect(ctx, name)
		})
		if err != nil {
			return runtimes.Absent, ignoreMissing(err)
		}
		labels = found.Labels
	default:
		found, err := r.inspectImage(ctx, name)
		if err != nil || found.Config == nil {
			return runtimes.Absent, ignoreMissing(err)
		}
		labels = found.Config.Labels
	}
	if !r.owns(name, labels) {
		return runtimes.Absent, nil
	}
	return sandbox.Stopped, nil
}

// Remove implements [runtimes.Runtime].
func (r *Runtime) Remove(ctx context.Context, kind runtimes.Kind, name string) error {
	return runChange(ctx, r.timeouts.bulk, func(ctx context.Context) error { return r.remove(ctx, kind, name) })
}

func (r *Runtime) remove(ctx context.Context, kind runtimes.Kind, name string) error {
	if kind == runtimes.Containers {
		return r.withContainer(ctx, name, nil, r.removeContainer)
	}
	if kind == runtimes.Volumes {
		return r.removeVolume(ctx, name)
	}
	if state, err := r.Inspect(ctx, kind, name); state == runtimes.Absent {
		return err
	}
	_, err := r.client.ImageRemove(ctx, name, image.RemoveOptions{PruneChildren: true})
	return ignoreMissing(err)
}

// removeVolume also removes the parts of an overlay, which an earlier try may have left.
func (r *Runtime) removeVolume(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	for _, part := range []string{name, name + upperSuffix, name + workSuffix} {
		state, err := r.Inspect(ctx, runtimes.Volumes, part)
		if state != runtimes.Absent {
			err = ignoreMissing(r.client.VolumeRemove(ctx, part, false))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Runtime) removeContainer(ctx context.Context, c *container.InspectResponse) error {
	// Under cgroup v1 a frozen process outlives SIGKILL.
	if err := r.thaw(ctx, c); err != nil {
		return err
	}
	return ignoreMissing(r.client.ContainerRemove(ctx, c.ID, container.RemoveOptions{Force: true, RemoveVolumes: true}))
}

// List implements [runtimes.Runtime].
func (r *Runtime) List(ctx context.Context, kind runtimes.Kind) ([]runtimes.Resource, error) {
	return callWithin(ctx, r.timeouts.read, func(ctx context.Context) ([]runtimes.Resource, error) {
		return r.list(ctx, kind)
	})
}

func (r *Runtime) list(ctx context.Context, kind runtimes.Kind) (resources []runtimes.Resource, err error) {
	// The engine puts "/" before a container's name and ":latest" after a snapshot's. What sandboxes share
	// has no sandbox, and is left out.
	add := func(labels map[string]string, resource runtimes.Resource, names ...string) {
		for _, name := range names {
			name = strings.TrimSuffix(strings.TrimPrefix(name, "/"), ":latest")
			if r.owns(name, labels) && labels[labelSandbox] != "" {
				resource.Name = name
				resource.SandboxID = labels[labelSandbox]
				resources = append(resources, resource)
			}
		}
	}
	switch kind {
	case runtimes.Containers:
		var all []container.Summary
		all, err = r.client.ContainerList(ctx, container.ListOptions{All: true, Filters: r.installationFilter()})
		for _, c := range all {
			add(c.Labels, runtimes.Resource{State: stateOf(c.State), BehindGateway: r.isBehindGateway(c.Mounts)}, c.Names...)
		}
	case runtimes.Volumes:
		var all volume.ListResponse
		all, err = r.client.VolumeList(ctx, volume.ListOptions{Filters: r.installationFilter()})
		listed := map[string]bool{}
		for _, v := range all.Volumes {
			if name := wholeVolumeOf(v.Name); !listed[name] {
				listed[name] = true
				add(v.Labels, runtimes.Resource{State: sandbox.Stopped}, name)
			}
		}
	case runtimes.Snapshots:
		var all []image.Summary
		all, err = r.client.ImageList(ctx, image.ListOptions{Filters: r.installationFilter()})
		for _, i := range all {
			add(i.Labels, runtimes.Resource{State: sandbox.Stopped}, i.RepoTags...)
		}
	}
	return resources, err
}

// Release implements [runtimes.Runtime].
func (r *Runtime) Release(ctx context.Context) error {
	return runChange(ctx, r.timeouts.change, r.release)
}

func (r *Runtime) release(ctx context.Context) error {
	if err := r.createLock.Acquire(ctx, allCreations); err != nil {
		return err
	}
	defer r.createLock.Release(allCreations)
	if err := r.removeGatewayIfUnused(ctx); err != nil {
		return err
	}
	if err := r.removeUnusedGuestVolumes(ctx); err != nil {
		return err
	}
	return r.removeDefaultNetworkIfUnused(ctx)
}
