package docker

import (
	"cmp"
	"context"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/volume"

	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// These are paths in a container.
const (
	guestDir    = "/respawn/bin"
	guestPath   = guestDir + "/respawn-guest"
	stateDir    = "/respawn/state"
	runDir      = "/respawn/run"
	guestSocket = runDir + "/guest.sock"
)

const (
	maxProcesses = 4096
	// cpuPeriod is the time, in microseconds, of which a container's CPU quota is a share.
	cpuPeriod  = 100_000
	noCPUQuota = -1
	// sharedMemorySize is the size of /dev/shm, where browsers need far more than the engine's 64 MiB. What is
	// written there counts as the container's memory, so that limit is the real bound. The size is above any such
	// limit because a restart may raise the limit, and the engine cannot resize the /dev/shm of a container.
	sharedMemorySize = 1 << 40
)

// linuxCapabilities are what the guest needs to restore files and run children as another user, which
// is also what a package manager needs.
var linuxCapabilities = []string{"CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"}

// Create implements [runtimes.Runtime].
func (r *Runtime) Create(ctx context.Context, c runtimes.Container) (string, error) {
	var id string
	err := runChange(ctx, r.timeouts.change, func(ctx context.Context) (err error) {
		id, err = r.create(ctx, c)
		return err
	})
	if err != nil {
		return "", err
	}
	return id, nil
}

func (r *Runtime) create(ctx context.Context, c runtimes.Container) (string, error) {
	if err := r.createLock.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer r.createLock.Release(1)
	inspectedImage, err := r.inspectImage(ctx, c.Image)
	if err != nil {
		return "", finalIfRefused(err)
	}
	guestVolume, err := r.guestVolumeFor(ctx, c)
	if err != nil {
		return "", err
	}
	if c.BehindGateway {
		c.Network = sandbox.NetworkNone
	}
	network, err := r.networkFor(ctx, c.Network)
	if err != nil {
		return "", err
	}
	workspace, err := r.ensureWorkspace(ctx, c)
	if err != nil {
		return "", err
	}
	if _, err := r.ensureVolume(ctx, volume.CreateOptions{Name: c.State, Labels: r.labels(c.SandboxID)}); err != nil {
		return "", err
	}

	config := r.containerConfig(c, inspectedImage)
	config.Cmd = append(config.Cmd, workspace.guestFlags()...)
	host := hostConfig(c, network, guestVolume, workspace)
	if c.BehindGateway {
		if err := r.mountGateway(ctx, host); err != nil {
			return "", err
		}
	}
	created, err := r.client.ContainerCreate(ctx, config, host, nil, nil, c.Name)
	r.logWarnings(c.Name, created.Warnings)
	if !errdefs.IsConflict(err) {
		return created.ID, finalIfRefused(err)
	}
	// The name is taken, most likely by the container that an earlier try made.
	existing, findErr := r.findContainer(ctx, c.Name)
	if existing == nil {
		return "", cmp.Or(findErr, err)
	}
	return existing.ID, nil
}

// ensureVolume makes a sandbox's volume. For a name that is taken, the engine returns the volume that has it.
func (r *Runtime) ensureVolume(ctx context.Context, wanted volume.CreateOptions) (volume.Volume, error) {
	made, err := r.client.VolumeCreate(ctx, wanted)
	if err == nil && !r.owns(wanted.Name, made.Labels) {
		return made, sandbox.CodeFailed.Errorf("the volume %s exists and is not this installation's", wanted.Name)
	}
	return made, err
}

// containerConfig has the guest run as root, in the place of the image's command. It runs all else as the
// image's user.
func (r *Runtime) containerConfig(c runtimes.Container, inspectedImage image.InspectResponse) *container.Config {
	labels := r.labels(c.SandboxID)
	if imageConfig := inspectedImage.Config; imageConfig != nil {
		labels[labelUser] = imageConfig.User
		if user, isSnapshot := imageConfig.Labels[labelUser]; isSnapshot {
			labels[labelUser] = user
		}
	}
	return &container.Config{
		Image:       c.Image,
		User:        "0:0",
		WorkingDir:  "/",
		Labels:      labels,
		StopSignal:  "SIGTERM",
		OpenStdin:   true,
		StdinOnce:   true,
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		Entrypoint:  []string{guestPath},
		Cmd: []string{
			"serve",
			"--workspace", sandbox.WorkspaceDir,
			"--state", stateDir,
			"--run", runDir,
			"--socket", guestSocket,
			"--stdio",
			"--marker", c.Workspace,
			"--user", cmp.Or(labels[labelUser], "0"),
		},
	}
}

func hostConfig(c runtimes.Container, network, guestVolume string, workspace workspaceVolume) *container.HostConfig {
	return &container.HostConfig{
		Init:        new(true),
		NetworkMode: container.NetworkMode(network),
		Resources:   resourceLimits(c.Limits),
		ShmSize:     sharedMemorySize,
		CapDrop:     []string{"ALL"},
		CapAdd:      linuxCapabilities,
		Tmpfs:       map[string]string{runDir: "mode=755,size=4m"},
		// The container's output is the stream to the worker, which must not be written to a log.
		LogConfig: container.LogConfig{Type: "none"},
		Mounts:    append(workspace.mounts(), readOnlyMount(guestVolume, guestDir), volumeMount(c.State, stateDir)),
	}
}

// volumeMount keeps the engine from filling an empty volume with what the image has at its target.
func volumeMount(name, target string) mount.Mount {
	return mount.Mount{
		Type:          mount.TypeVolume,
		Source:        name,
		Target:        target,
		VolumeOptions: &mount.VolumeOptions{NoCopy: true},
	}
}

func readOnlyMount(name, target string) mount.Mount {
	readOnly := volumeMount(name, target)
	readOnly.ReadOnly = true
	return readOnly
}

// resourceLimits uses a quota for CPUs since, unlike NanoCPUs, an update can lift it.
func resourceLimits(limits runtimes.Limits) container.Resources {
	return container.Resources{
		PidsLimit:  new(int64(maxProcesses)),
		Memory:     int64(limits.Memory),
		MemorySwap: int64(limits.Memory), // This is the limit of memory and swap together, so there is no swap.
		CPUPeriod:  cpuPeriod,
		CPUQuota:   cmp.Or(int64(limits.CPUs*cpuPeriod), noCPUQuota),
	}
}
