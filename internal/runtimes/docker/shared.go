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

	"github.com/respawn/respawn/internal/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// FindGuest returns the guest binary for the engine's architecture.
func (r *Runtime) FindGuest(ctx context.Context) (string, error) {
	version, err := r.engine.ServerVersion(ctx)
	if err != nil {
		return "", err
	}
	return runtimes.FindGuest(r.Guest, version.Arch, true)
}

// guestVolume returns the read-only volume, named by the hash of the guest, that new containers share.
func (r *Runtime) guestVolume(ctx context.Context, image string) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if state, err := r.Inspect(ctx, runtimes.Volumes, r.filled); err != nil || state != "" {
		return r.filled, err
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
	if err := r.fill(ctx, name, image, binary); err != nil {
		return "", fmt.Errorf("put the guest in a volume: %w", err)
	}
	r.filled = name
	return name, nil
}

// fill copies the guest into its volume through a container that is never started.
func (r *Runtime) fill(ctx context.Context, name, image string, binary []byte) error {
	if _, err := r.engine.VolumeCreate(ctx, volume.CreateOptions{Name: name, Labels: r.labels("")}); err != nil {
		return err
	}
	if err := r.Remove(ctx, runtimes.Containers, name); err != nil {
		return err
	}
	filler, err := r.engine.ContainerCreate(ctx,
		&container.Config{Image: image, Entrypoint: []string{guestPath}, Labels: r.labels("")},
		&container.HostConfig{NetworkMode: network.NetworkNone, Mounts: []mount.Mount{mounted(name, guestDir, false)}}, nil, nil, name)
	if err != nil {
		return err
	}
	if stat, missing := r.engine.ContainerStatPath(ctx, filler.ID, guestPath); missing != nil || stat.Size != int64(len(binary)) || stat.Mode&0o111 == 0 {
		err = r.engine.CopyToContainer(ctx, filler.ID, guestDir, oneFile("respawn-guest", binary), container.CopyToContainerOptions{})
	}
	return cmp.Or(err, r.Remove(ctx, runtimes.Containers, name))
}

func (r *Runtime) defaultNetwork() string { return namePrefix + r.Installation }

// network returns the Docker network for a spec's. The default one lets containers reach the
// internet and not one another.
func (r *Runtime) network(ctx context.Context, name string) (string, error) {
	if name == sandbox.NetworkNone {
		return name, nil
	}
	if name != sandbox.NetworkDefault {
		found, err := r.engine.NetworkInspect(ctx, name, network.InspectOptions{})
		if errdefs.IsNotFound(err) || found.Driver == network.NetworkHost {
			return "", sandbox.CodeInvalid.Errorf("network: Docker has no network %q that a sandbox may use; see: docker network ls", name)
		}
		return name, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	_, err := r.engine.NetworkInspect(ctx, r.defaultNetwork(), network.InspectOptions{})
	if errdefs.IsNotFound(err) {
		_, err = r.engine.NetworkCreate(ctx, r.defaultNetwork(), network.CreateOptions{
			Driver: network.NetworkBridge, Labels: r.labels(""), Options: map[string]string{"com.docker.network.bridge.enable_icc": "false"},
		})
	}
	return r.defaultNetwork(), err
}

// Release implements [runtimes.Runtime].
func (r *Runtime) Release(ctx context.Context) error {
	r.creating.Lock()
	defer r.creating.Unlock()
	volumes, err := r.engine.VolumeList(ctx, volume.ListOptions{Filters: r.mine()})
	if err != nil {
		return err
	}
	for _, v := range volumes.Volumes {
		if strings.HasPrefix(v.Name, namePrefix+"guest-"+r.Installation) && v.Labels[labelSandbox] == "" {
			if err := cmp.Or(r.Remove(ctx, runtimes.Containers, v.Name), r.Remove(ctx, runtimes.Volumes, v.Name)); err != nil && !errdefs.IsConflict(err) {
				return err
			}
		}
	}
	// The engine would let a network go that only stopped containers have, and they could not start again.
	if containers, err := r.List(ctx, runtimes.Containers); err != nil || len(containers) > 0 {
		return err
	}
	if err := r.engine.NetworkRemove(ctx, r.defaultNetwork()); !errdefs.IsPermissionDenied(err) {
		return ignoreMissing(err)
	}
	return nil // a container of the user's is on it
}
