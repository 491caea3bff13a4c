package docker

import (
	"context"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/network"

	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// optionICC is the bridge's option for whether its containers reach one another.
const optionICC = "com.docker.network.bridge.enable_icc"

func (r *Runtime) defaultNetwork() string { return namePrefix + r.Installation }

// networkFor returns the Docker network for a spec's.
func (r *Runtime) networkFor(ctx context.Context, name string) (string, error) {
	switch name {
	case sandbox.NetworkNone:
		return name, nil
	case sandbox.NetworkDefault:
		return r.defaultNetwork(), r.ensureDefaultNetwork(ctx)
	}
	found, err := r.client.NetworkInspect(ctx, name, network.InspectOptions{})
	if errdefs.IsNotFound(err) || found.Driver == network.NetworkHost {
		return "", sandbox.CodeInvalid.Errorf(
			"network: Docker has no network %q that a sandbox may use; see: docker network ls", name)
	}
	return name, err
}

// ensureDefaultNetwork makes the network on which containers reach the internet and not one
// another. It fails on an engine that does not keep them apart.
func (r *Runtime) ensureDefaultNetwork(ctx context.Context) error {
	if err := r.sharedLock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.sharedLock.Release(1)
	found, err := r.client.NetworkInspect(ctx, r.defaultNetwork(), network.InspectOptions{})
	if errdefs.IsNotFound(err) {
		if err := r.createDefaultNetwork(ctx); err != nil {
			return err
		}
		found, err = r.client.NetworkInspect(ctx, r.defaultNetwork(), network.InspectOptions{})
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
	_, err := r.client.NetworkCreate(ctx, r.defaultNetwork(), network.CreateOptions{
		Driver:  network.NetworkBridge,
		Labels:  r.labels(""),
		Options: map[string]string{optionICC: "false"},
	})
	if err != nil && strings.Contains(err.Error(), "cannot restrict inter-container communication") {
		return notIsolated(daemonMessage(err) + "; a rootless engine needs `sudo modprobe br_netfilter` on its host")
	}
	return err
}

func notIsolated(why string) error {
	return sandbox.CodeFailed.Errorf("the engine cannot keep sandboxes from reaching one another: %s. "+
		"To go on with it as it is, set network to none or to a network of your own", why)
}

func (r *Runtime) removeDefaultNetworkIfUnused(ctx context.Context) error {
	// The engine would let a network go that only stopped containers have, and they could not start again.
	containers, err := r.List(ctx, runtimes.Containers)
	if err != nil || len(containers) > 0 {
		return err
	}
	err = r.client.NetworkRemove(ctx, r.defaultNetwork())
	if errdefs.IsPermissionDenied(err) {
		return nil // A container of the user's is on it.
	}
	return ignoreMissing(err)
}
