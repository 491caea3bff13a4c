package docker

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/volume"

	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// A workspace on an install is an overlay volume. Its lower folder is the install's volume, and it has two more of its
// own for overlay's upper and work folders. Outside this package those two are part of it.

const (
	upperSuffix = ".upper"
	workSuffix  = ".work"

	// labelLower is on an overlay volume, and has the name of the install's. labelLowerLayer has the layer in that.
	labelLower      = "respawn.lower"
	labelLowerLayer = "respawn.lower-layer"

	lowerDir = "/respawn/overlay/lower"
	upperDir = "/respawn/overlay/upper"
	workDir  = "/respawn/overlay/work"
)

// workspaceVolume is a volume for /workspace. Unless it is an overlay, it has only a name.
type workspaceVolume struct{ name, lower, layer string }

// wholeVolumeOf returns the name of the overlay that a volume is part of, or else the volume's own.
func wholeVolumeOf(name string) string {
	return strings.TrimSuffix(strings.TrimSuffix(name, upperSuffix), workSuffix)
}

// mounts shows the guest an overlay's folders too, for reading. That also keeps the engine from pruning them.
func (w workspaceVolume) mounts() []mount.Mount {
	mounts := []mount.Mount{volumeMount(w.name, sandbox.WorkspaceDir)}
	if w.lower == "" {
		return mounts
	}
	return append(mounts,
		readOnlyMount(w.lower, lowerDir),
		readOnlyMount(w.name+upperSuffix, upperDir),
		readOnlyMount(w.name+workSuffix, workDir),
	)
}

func (w workspaceVolume) guestFlags() []string {
	if w.lower == "" {
		return nil
	}
	return []string{"--lower-layer", w.layer, "--lower", lowerDir, "--upper", upperDir}
}

// ensureWorkspace leaves a volume that exists as it is. A new one is an overlay if the host keeps the container's
// install.
func (r *Runtime) ensureWorkspace(ctx context.Context, c runtimes.Container) (workspaceVolume, error) {
	wanted := workspaceVolume{name: c.Workspace}
	existing, err := r.client.VolumeInspect(ctx, c.Workspace)
	switch {
	case err == nil:
		wanted.lower = existing.Labels[labelLower]
		wanted.layer = existing.Labels[labelLowerLayer]
	case !errdefs.IsNotFound(err):
		return wanted, err
	case c.Install.ID != "" && !r.NoOverlays:
		kept, err := r.hasInstall(ctx, r.installName(c.Install.ID), true)
		if err != nil {
			return wanted, err
		}
		if kept {
			wanted.lower = r.installName(c.Install.ID)
			wanted.layer = c.Install.Layer
		}
	}
	if wanted.lower == "" {
		_, err := r.ensureVolume(ctx, volume.CreateOptions{Name: wanted.name, Labels: r.labels(c.SandboxID)})
		return wanted, err
	}
	return wanted, r.ensureOverlay(ctx, wanted, c.SandboxID)
}

func (r *Runtime) ensureOverlay(ctx context.Context, w workspaceVolume, sandboxID string) error {
	lower, err := r.client.VolumeInspect(ctx, w.lower)
	if errdefs.IsNotFound(err) {
		return sandbox.CodeFailed.Errorf(
			"the volume %s, which has the sandbox's install, is gone; respawn restart unpacks it again", w.lower)
	}
	upper, upperErr := r.ensureVolume(ctx, volume.CreateOptions{Name: w.name + upperSuffix, Labels: r.labels(sandboxID)})
	work, workErr := r.ensureVolume(ctx, volume.CreateOptions{Name: w.name + workSuffix, Labels: r.labels(sandboxID)})
	if err := errors.Join(err, upperErr, workErr); err != nil {
		return err
	}

	labels := r.labels(sandboxID)
	labels[labelLower] = w.lower
	labels[labelLowerLayer] = w.layer
	// Without redirect_dir, an install's folders could not be renamed, and package managers do that.
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,redirect_dir=on",
		lower.Mountpoint, upper.Mountpoint, work.Mountpoint)
	_, err = r.ensureVolume(ctx, volume.CreateOptions{
		Name:       w.name,
		Labels:     labels,
		DriverOpts: map[string]string{"type": "overlay", "device": "overlay", "o": options},
	})
	return err
}

// hasOverlays reports whether the engine can mount overlay volumes, which a rootless one cannot. It tries once.
func (r *Runtime) hasOverlays(ctx context.Context, image string) (bool, error) {
	if r.NoOverlays {
		return false, nil
	}
	if err := r.probeLock.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer r.probeLock.Release(1)
	if r.overlaysWork != nil {
		return *r.overlaysWork, nil
	}
	var refusal error
	err := runChange(ctx, r.timeouts.change, func(ctx context.Context) (err error) {
		refusal, err = r.probeOverlays(ctx, image)
		return errors.Join(err, r.removeProbe(ctx))
	})
	if err != nil {
		return false, err
	}
	if refusal != nil {
		r.Logger.Warn("the Docker engine cannot mount overlays, so each sandbox gets a copy of its install", "error", refusal)
	}
	r.overlaysWork = new(refusal == nil)
	return *r.overlaysWork, nil
}

// probeName is that of the probe's container and overlay.
func (r *Runtime) probeName() string { return namePrefix + "probe-" + r.Installation }

// probeOverlays has an overlay mounted for a container that is never started. refusal is why the engine would not.
func (r *Runtime) probeOverlays(ctx context.Context, image string) (refusal, err error) {
	// A worker that was killed may have left its probe.
	if err := r.removeProbe(ctx); err != nil {
		return nil, err
	}
	probe := workspaceVolume{name: r.probeName(), lower: r.probeName() + scratchSuffix}
	if _, err := r.ensureVolume(ctx, volume.CreateOptions{Name: probe.lower, Labels: r.labels("")}); err != nil {
		return nil, err
	}
	if err := r.ensureOverlay(ctx, probe, ""); err != nil {
		return splitRefusal(err)
	}
	config := &container.Config{Image: image, Entrypoint: []string{guestPath}, Labels: r.labels("")}
	mounts := &container.HostConfig{NetworkMode: network.NetworkNone, Mounts: probe.mounts()}
	created, err := r.client.ContainerCreate(ctx, config, mounts, nil, nil, probe.name)
	if err == nil {
		_, err = r.client.ContainerStatPath(ctx, created.ID, sandbox.WorkspaceDir)
	}
	return splitRefusal(err)
}

// splitRefusal tells an answer of the engine's from a failure to get one.
func splitRefusal(answer error) (refusal, err error) {
	if errdefs.IsInternal(answer) || errdefs.IsInvalidArgument(answer) || errdefs.IsPermissionDenied(answer) {
		return answer, nil
	}
	return nil, answer
}

func (r *Runtime) removeProbe(ctx context.Context) error {
	if err := r.removeUnpacker(ctx, r.probeName()); err != nil {
		return err
	}
	return r.Remove(ctx, runtimes.Volumes, r.probeName())
}
