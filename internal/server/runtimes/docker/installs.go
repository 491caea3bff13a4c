package docker

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/volume"

	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// An install that the host keeps is an image with its system and, where overlays work, a volume with its workspace.
// Both have one name. The image is made last, so an install that has one is whole.

// scratchSuffix ends the names of the volumes that an install's unpacker has for itself.
const scratchSuffix = ".scratch"

func (r *Runtime) installName(id string) string {
	return namePrefix + "install-" + r.Installation + "-" + id
}

// KeepInstall implements [runtimes.InstallKeeper].
func (r *Runtime) KeepInstall(
	ctx context.Context, install runtimes.Install, base string, fill runtimes.FillInstall,
) (string, error) {
	name := r.installName(install.ID)
	withWorkspace, err := r.hasOverlays(ctx, base)
	if err != nil {
		return "", err
	}
	whole, err := r.hasInstall(ctx, name, withWorkspace)
	if err != nil {
		return "", err
	}
	if !whole {
		err = r.unpackInstall(ctx, name, base, withWorkspace, fill)
	}
	// A worker that was killed may have left the unpacker of an install that is whole.
	if err := errors.Join(err, r.removeUnpacker(ctx, name)); err != nil {
		return "", err
	}
	made, err := r.inspectImage(ctx, name)
	return made.ID, err
}

func (r *Runtime) hasInstall(ctx context.Context, name string, withWorkspace bool) (bool, error) {
	state, err := r.Inspect(ctx, runtimes.Snapshots, name)
	if state != runtimes.Absent && withWorkspace {
		state, err = r.Inspect(ctx, runtimes.Volumes, name)
	}
	return state != runtimes.Absent, err
}

// unpackInstall has a container, the unpacker, filled with an install, and makes that container the image.
func (r *Runtime) unpackInstall(
	ctx context.Context, name, base string, withWorkspace bool, fill runtimes.FillInstall,
) error {
	// An image whose volume was pruned would make the new volume pass for whole.
	err := runChange(ctx, r.timeouts.bulk, func(ctx context.Context) error {
		_, err := r.client.ImageRemove(ctx, name, image.RemoveOptions{Force: true})
		return ignoreMissing(err)
	})
	if err != nil {
		return err
	}
	unpacker := runtimes.Container{
		Name:      name,
		Image:     base,
		Network:   sandbox.NetworkNone,
		Workspace: name + scratchSuffix,
		State:     name + scratchSuffix,
	}
	if withWorkspace {
		unpacker.Workspace = name
	}
	if _, err := r.Create(ctx, unpacker); err != nil {
		return err
	}
	if err := r.Start(ctx, unpacker); err != nil {
		return err
	}
	if err := fill(ctx, name, withWorkspace); err != nil {
		return err
	}
	return r.Snapshot(ctx, name, name, "")
}

func (r *Runtime) removeUnpacker(ctx context.Context, name string) error {
	if err := r.Remove(ctx, runtimes.Containers, name); err != nil {
		return err
	}
	return r.Remove(ctx, runtimes.Volumes, name+scratchSuffix)
}

// KeptInstalls implements [runtimes.InstallKeeper].
func (r *Runtime) KeptInstalls(ctx context.Context) ([]string, error) {
	return callWithin(ctx, r.timeouts.read, r.keptInstalls)
}

func (r *Runtime) keptInstalls(ctx context.Context) ([]string, error) {
	volumes, volumesErr := r.client.VolumeList(ctx, volume.ListOptions{Filters: r.installationFilter()})
	images, imagesErr := r.client.ImageList(ctx, image.ListOptions{Filters: r.installationFilter()})
	var ids []string
	add := func(labels map[string]string, names ...string) {
		for _, name := range names {
			id, isInstall := strings.CutPrefix(strings.TrimSuffix(name, ":latest"), r.installName(""))
			if isInstall && labels[labelSandbox] == "" {
				ids = append(ids, strings.TrimSuffix(id, scratchSuffix))
			}
		}
	}
	for _, v := range volumes.Volumes {
		add(v.Labels, v.Name)
	}
	for _, i := range images {
		add(i.Labels, i.RepoTags...)
	}
	slices.Sort(ids)
	return slices.Compact(ids), errors.Join(volumesErr, imagesErr)
}

// DropInstall implements [runtimes.InstallKeeper]. The engine answers with a conflict for what a container has, but it
// does not know that an overlay needs its lower folder.
func (r *Runtime) DropInstall(ctx context.Context, id string) (bool, error) {
	name := r.installName(id)
	liesOnIt := filters.NewArgs(filters.Arg("label", labelLower+"="+name))
	overlays, err := callWithin(ctx, r.timeouts.read, func(ctx context.Context) (volume.ListResponse, error) {
		return r.client.VolumeList(ctx, volume.ListOptions{Filters: liesOnIt})
	})
	if err != nil || len(overlays.Volumes) > 0 {
		return false, err
	}
	if err := r.removeUnpacker(ctx, name); err != nil {
		return false, err
	}
	for _, kind := range []runtimes.Kind{runtimes.Snapshots, runtimes.Volumes} {
		err := r.Remove(ctx, kind, name)
		if errdefs.IsConflict(err) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}
