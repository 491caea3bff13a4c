package docker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/volume"

	"github.com/respawn/respawn/internal/server/runtimes"
)

// FindGuest returns the guest binary for the engine's architecture.
func (r *Runtime) FindGuest(ctx context.Context) (string, error) {
	version, err := callWithin(ctx, r.timeouts.read, r.client.ServerVersion)
	if err != nil {
		return "", err
	}
	return runtimes.FindGuest(r.Guest, version.Arch, true)
}

// guestVolumeFor keeps a user's image, which is behind the gateway, from ever having the shared volume writable.
func (r *Runtime) guestVolumeFor(ctx context.Context, c runtimes.Container) (string, error) {
	if !c.BehindGateway {
		return r.guestVolume(ctx, c.Image)
	}
	image, err := r.emptyImage(ctx)
	if err != nil {
		return "", err
	}
	return r.guestVolume(ctx, image)
}

// guestVolume returns the read-only volume, named by the hash of the guest, that new containers share.
func (r *Runtime) guestVolume(ctx context.Context, image string) (string, error) {
	if err := r.sharedLock.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer r.sharedLock.Release(1)
	if state, err := r.Inspect(ctx, runtimes.Volumes, r.filledGuestVolume); err != nil || state != runtimes.Absent {
		return r.filledGuestVolume, err
	}
	path, err := r.FindGuest(ctx)
	if err != nil {
		return "", err
	}
	binary, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("%sguest-%s-%.6x", namePrefix, r.Installation, sha256.Sum256(binary))
	if err := r.fillGuestVolume(ctx, name, image, binary); err != nil {
		return "", fmt.Errorf("put the guest in a volume: %w", err)
	}
	r.filledGuestVolume = name
	return name, nil
}

// fillGuestVolume copies the guest into its volume through a container that is never started.
func (r *Runtime) fillGuestVolume(ctx context.Context, name, image string, binary []byte) error {
	if _, err := r.client.VolumeCreate(ctx, volume.CreateOptions{Name: name, Labels: r.labels("")}); err != nil {
		return err
	}
	if err := r.remove(ctx, runtimes.Containers, name); err != nil {
		return err
	}
	config := &container.Config{Image: image, Entrypoint: []string{guestPath}, Labels: r.labels("")}
	fillerHostConfig := &container.HostConfig{
		NetworkMode: network.NetworkNone,
		Mounts:      []mount.Mount{volumeMount(name, guestDir)},
	}
	filler, err := r.client.ContainerCreate(ctx, config, fillerHostConfig, nil, nil, name)
	if err != nil {
		return err
	}
	stat, statErr := r.client.ContainerStatPath(ctx, filler.ID, guestPath)
	// A guest that is whole is left alone, since running containers may be using it.
	isWhole := statErr == nil && stat.Size == int64(len(binary)) && stat.Mode&0o111 != 0
	if !isWhole {
		archive := tarOfOneFile("respawn-guest", binary)
		err = r.client.CopyToContainer(ctx, filler.ID, guestDir, archive, container.CopyToContainerOptions{})
	}
	removeErr := r.remove(ctx, runtimes.Containers, name)
	return cmp.Or(err, removeErr)
}

// removeUnusedGuestVolumes relies on the engine, which answers with a conflict for a volume that is in use.
func (r *Runtime) removeUnusedGuestVolumes(ctx context.Context) error {
	volumes, err := r.client.VolumeList(ctx, volume.ListOptions{Filters: r.installationFilter()})
	if err != nil {
		return err
	}
	for _, v := range volumes.Volumes {
		if !strings.HasPrefix(v.Name, namePrefix+"guest-"+r.Installation) || v.Labels[labelSandbox] != "" {
			continue
		}
		// A container of the same name is left if filling the volume was cut short.
		for _, kind := range []runtimes.Kind{runtimes.Containers, runtimes.Volumes} {
			if err := r.remove(ctx, kind, v.Name); err != nil && !errdefs.IsConflict(err) {
				return err
			}
		}
	}
	return nil
}
