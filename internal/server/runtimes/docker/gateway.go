package docker

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/volume"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/runtimes"
)

// The gateway is a container. A sandbox behind it has no network, and mounts a volume that has the gateway's socket.

// These are paths in the gateway's container, and in a sandbox's.
const (
	gatewayDir    = "/respawn/gateway"
	gatewaySocket = gatewayDir + "/proxy.sock"
)

// gatewayName is that of the gateway's container, of its image and of the socket's volume.
func (r *Runtime) gatewayName() string { return namePrefix + "gateway-" + r.Installation }

// Gateways implements [runtimes.Runtime]. One that an earlier release started stays, since turns may be going
// through it.
func (r *Runtime) Gateways(ctx context.Context) ([]string, error) {
	if err := runChange(ctx, r.timeouts.change, r.ensureGateway); err != nil {
		return nil, fmt.Errorf("start the gateway: %w", err)
	}
	return []string{r.gatewayName()}, nil
}

func (r *Runtime) ensureGateway(ctx context.Context) error {
	if err := r.createLock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.createLock.Release(1)
	if err := r.gatewayLock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.gatewayLock.Release(1)
	found, err := r.findContainer(ctx, r.gatewayName())
	if err != nil || (found != nil && found.State.Status == container.StateRunning) {
		return err
	}
	if err := r.remove(ctx, runtimes.Containers, r.gatewayName()); err != nil {
		return err
	}
	id, err := r.createGateway(ctx)
	if err != nil {
		return err
	}
	return finalIfRefused(r.client.ContainerStart(ctx, id, container.StartOptions{}))
}

func (r *Runtime) createGateway(ctx context.Context) (string, error) {
	name := r.gatewayName()
	emptyImage, err := r.emptyImage(ctx)
	if err != nil {
		return "", err
	}
	guestVolume, err := r.guestVolume(ctx, emptyImage)
	if err != nil {
		return "", err
	}
	if err := r.ensureGatewayVolume(ctx); err != nil {
		return "", err
	}
	config := &container.Config{
		Image:      emptyImage,
		Labels:     r.labels(""),
		Entrypoint: []string{guestPath},
		Cmd:        []string{"gateway", "--control", guestSocket, "--listen", gatewaySocket},
	}
	host := &container.HostConfig{
		// It listens on no port. From there it reaches what the host does, a proxy on the host's loopback too.
		NetworkMode:    network.NetworkHost,
		CapDrop:        []string{"ALL"},
		SecurityOpt:    []string{"no-new-privileges"},
		ReadonlyRootfs: true,
		Tmpfs:          map[string]string{runDir: "mode=700,size=64k"},
		Mounts:         []mount.Mount{readOnlyMount(guestVolume, guestDir), volumeMount(name, gatewayDir)},
	}
	created, err := r.client.ContainerCreate(ctx, config, host, nil, nil, name)
	return created.ID, finalIfRefused(err)
}

// emptyImage returns the id of an image with no program in it. The gateway has every sandbox's keys, so it runs on none
// that a user has chosen, and this one needs no registry.
func (r *Runtime) emptyImage(ctx context.Context) (string, error) {
	return r.ensureImage(ctx, r.gatewayName(), func() error { return r.importEmptyImage(ctx, r.gatewayName()) })
}

func (r *Runtime) importEmptyImage(ctx context.Context, name string) error {
	source := image.ImportSource{Source: tarOfOneFile("empty", nil), SourceName: "-"}
	label := fmt.Sprintf("LABEL %s=%s", labelInstallation, r.Installation)
	progress, err := r.client.ImageImport(ctx, source, name, image.ImportOptions{Changes: []string{label}})
	if err != nil {
		return finalIfRefused(err)
	}
	defer progress.Close()
	_, err = io.Copy(io.Discard, progress)
	return err
}

func (r *Runtime) ensureGatewayVolume(ctx context.Context) error {
	_, err := r.ensureVolume(ctx, volume.CreateOptions{Name: r.gatewayName(), Labels: r.labels("")})
	return err
}

// mountGateway gives a new container the socket. The mount is read-only, so that it cannot put one of its own in the
// place of that which other sandboxes connect to.
func (r *Runtime) mountGateway(ctx context.Context, host *container.HostConfig) error {
	host.Mounts = append(host.Mounts, readOnlyMount(r.gatewayName(), gatewayDir))
	return r.ensureGatewayVolume(ctx)
}

func (r *Runtime) isBehindGateway(mounts []container.MountPoint) bool {
	return slices.ContainsFunc(mounts, func(m container.MountPoint) bool { return m.Name == r.gatewayName() })
}

// DialGateway implements [runtimes.Runtime]. The gateway's socket for workers is where a guest's is.
func (r *Runtime) DialGateway(ctx context.Context, name string) (io.ReadWriteCloser, error) {
	return r.Dial(ctx, name)
}

// GatewayRoute implements [runtimes.Runtime].
func (r *Runtime) GatewayRoute(context.Context) (guestapi.GatewayRoute, error) {
	return guestapi.GatewayRoute{Listen: guestapi.ProxyAddress, Network: "unix", Address: gatewaySocket}, nil
}

// Confinement implements [runtimes.Runtime].
func (r *Runtime) Confinement(context.Context, string) (runtimes.Confinement, error) {
	return runtimes.Confined, nil
}

// removeGatewayIfUnused leaves the volume for as long as a stopped container has it.
func (r *Runtime) removeGatewayIfUnused(ctx context.Context) error {
	containers, err := r.List(ctx, runtimes.Containers)
	if err != nil || slices.ContainsFunc(containers, runtimes.Resource.NeedsGateway) {
		return err
	}
	for _, kind := range runtimes.Kinds {
		if err := r.remove(ctx, kind, r.gatewayName()); err != nil && !errdefs.IsConflict(err) {
			return err
		}
	}
	return nil
}
