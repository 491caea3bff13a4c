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
	"github.com/respawn/respawn/sandbox"
)

// FindGuest returns the guest binary for the engine's architecture.
func (r *Runtime) FindGuest(ctx context.Context) (string, error) {
	version, err := within(ctx, r.timeouts.read, r.engine.ServerVersion)
	if err != nil {
		return "", err
	}
	return runtimes.FindGuest(r.Guest, version.Arch, true)
}

// guestVolume returns the read-only volume, named by the hash of the guest, that new containers share.
func (r *Runtime) guestVolume(ctx context.Context, image string) (string, error) {
	if err := r.sharing.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer r.sharing.Release(1)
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
	if err := r.remove(ctx, runtimes.Containers, name); err != nil {
		return err
	}
	config := &container.Config{Image: image, Entrypoint: []string{guestPath}, Labels: r.labels("")}
	hostConfig := &container.HostConfig{
		NetworkMode: network.NetworkNone, Mounts: []mount.Mount{mounted(name, guestDir, false)},
	}
	filler, err := r.engine.ContainerCreate(ctx, config, hostConfig, nil, nil, name)
	if err != nil {
		return err
	}
	stat, statErr := r.engine.ContainerStatPath(ctx, filler.ID, guestPath)
	if statErr != nil || stat.Size != int64(len(binary)) || stat.Mode&0o111 == 0 {
		archive := oneFile("respawn-guest", binary)
		err = r.engine.CopyToContainer(ctx, filler.ID, guestDir, archive, container.CopyToContainerOptions{})
	}
	removeErr := r.remove(ctx, runtimes.Containers, name)
	return cmp.Or(err, removeErr)
}

// optionICC is the bridge's option for whether its containers reach one another.
const optionICC = "com.docker.network.bridge.enable_icc"

func (r *Runtime) defaultNetwork() string { return namePrefix + r.Installation }

// network returns the Docker network for a spec's.
func (r *Runtime) network(ctx context.Context, name string) (string, error) {
	switch name {
	case sandbox.NetworkNone:
		return name, nil
	case sandbox.NetworkDefault:
		return r.defaultNetwork(), r.ensureDefaultNetwork(ctx)
	}
	found, err := r.engine.NetworkInspect(ctx, name, network.InspectOptions{})
	if errdefs.IsNotFound(err) || found.Driver == network.NetworkHost {
		return "", sandbox.CodeInvalid.Errorf(
			"network: Docker has no network %q that a sandbox may use; see: docker network ls", name)
	}
	return name, err
}

// ensureDefaultNetwork makes the network on which containers reach the internet and not one
// another. It fails on an engine that does not keep them apart.
func (r *Runtime) ensureDefaultNetwork(ctx context.Context) error {
	if err := r.sharing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.sharing.Release(1)
	found, err := r.engine.NetworkInspect(ctx, r.defaultNetwork(), network.InspectOptions{})
	if errdefs.IsNotFound(err) {
		if err := r.createDefaultNetwork(ctx); err != nil {
			return err
		}
		found, err = r.engine.NetworkInspect(ctx, r.defaultNetwork(), network.InspectOptions{})
	}
	if err != nil {
		return err
	}
	if found.Options[optionICC] != "false" {
		return notIsolated("its network " + r.defaultNetwork() + " lacks " + optionICC + "=false, which Podman drops")
	}
	return nil
}

func (r *Runtime) createDefaultNetwork(ctx context.Context) error {
	_, err := r.engine.NetworkCreate(ctx, r.defaultNetwork(), network.CreateOptions{
		Driver: network.NetworkBridge, Labels: r.labels(""), Options: map[string]string{optionICC: "false"},
	})
	if err != nil && strings.Contains(err.Error(), "cannot restrict inter-container communication") {
		return notIsolated(reason(err) + "; a rootless engine needs `sudo modprobe br_netfilter` on its host")
	}
	return err
}

func notIsolated(why string) error {
	return sandbox.CodeFailed.Errorf("the engine cannot keep sandboxes from reaching one another: %s. "+
		"To go on with it as it is, set network to none or to a network of your own", why)
}

// Release implements [runtimes.Runtime].
func (r *Runtime) Release(ctx context.Context) error {
	return change(ctx, r.timeouts.change, r.release)
}

func (r *Runtime) release(ctx context.Context) error {
	if err := r.creating.Acquire(ctx, allCreations); err != nil {
		return err
	}
	defer r.creating.Release(allCreations)
	volumes, err := r.engine.VolumeList(ctx, volume.ListOptions{Filters: r.mine()})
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
	// The engine would let a network go that only stopped containers have, and they could not start again.
	if containers, err := r.List(ctx, runtimes.Containers); err != nil || len(containers) > 0 {
		return err
	}
	if err := r.engine.NetworkRemove(ctx, r.defaultNetwork()); !errdefs.IsPermissionDenied(err) {
		return ignoreMissing(err)
	}
	return nil // a container of the user's is on it
}
