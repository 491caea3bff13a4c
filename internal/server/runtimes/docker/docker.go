// Package docker runs sandboxes as Docker containers.
package docker

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"sync"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"
	"golang.org/x/sync/semaphore"

	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// Labels on all that respawn makes. What sandboxes share has no sandbox label.
const (
	labelInstallation = "respawn.installation"
	labelSandbox      = "respawn.sandbox"
	// labelUser has the image's user, since the container's is root. It carries into snapshots.
	labelUser = "respawn.user"
)

const namePrefix = "respawn-"

// Options configures the runtime.
type Options struct {
	Installation string
	// Guest is the guest binary; by default it is looked for.
	Guest string
	// BaseImage is what the default image is built on.
	BaseImage string
	// Logger gets the engine's warnings. It may be nil.
	Logger *slog.Logger
}

// Runtime implements [runtimes.Runtime]. Its locks are semaphores, so that a wait for one ends with
// its context.
type Runtime struct {
	Options
	engine   *client.Client
	timeouts timeouts
	// preparing has, by an image's name, the lock that is held while it is pulled or built.
	preparing sync.Map
	// attached has, by container, the stream that was opened at its start and has not been dialled yet.
	attached sync.Map

	// creating keeps Release from removing what a container is about to use. Each Create takes one
	// unit, and Release takes allCreations.
	creating *semaphore.Weighted

	// sharing is held while the guest's volume or the default network is made, and guards filled.
	sharing *semaphore.Weighted
	// filled is the volume that this process has seen hold all of the guest.
	filled string
}

const allCreations = math.MaxInt32

var _ runtimes.Runtime = (*Runtime)(nil)

// New finds the engine as the docker command does. It does not call it.
func New(options Options) (*Runtime, error) {
	engine, err := newClient()
	if err != nil {
		return nil, err
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	return &Runtime{
		Options: options, engine: engine, timeouts: defaultTimeouts,
		creating: semaphore.NewWeighted(allCreations), sharing: semaphore.NewWeighted(1),
	}, nil
}

// Capabilities implements [runtimes.Runtime].
func (r *Runtime) Capabilities() runtimes.Capabilities {
	return runtimes.Capabilities{
		CanFreeze:              true,
		KeepsStoppedContainers: true,
		HasDefaultImage:        true,
		CanSnapshot:            true,
		HasNamedNetworks:       true,
	}
}

// Ping implements [runtimes.Runtime].
func (r *Runtime) Ping(ctx context.Context) error {
	if _, err := within(ctx, r.timeouts.read, r.engine.Ping); err != nil {
		return fmt.Errorf("the Docker engine does not answer at %s: start it, or set DOCKER_HOST: %w",
			r.engine.DaemonHost(), err)
	}
	return nil
}

// logWarnings logs what the engine said of a container that it accepted, such as that the kernel
// cannot enforce a limit.
func (r *Runtime) logWarnings(name string, warnings []string) {
	for _, warning := range warnings {
		r.Logger.Warn("Docker warns about a sandbox's container", "container", name, "warning", warning)
	}
}

func (r *Runtime) labels(sandboxID string) map[string]string {
	return map[string]string{labelInstallation: r.Installation, labelSandbox: sandboxID}
}

func (r *Runtime) mine() filters.Args {
	return filters.NewArgs(filters.Arg("label", labelInstallation+"="+r.Installation))
}

func (r *Runtime) owns(name string, labels map[string]string) bool {
	return strings.HasPrefix(name, namePrefix) && labels[labelInstallation] == r.Installation
}

// final marks the engine's refusal of a request that will never succeed.
func final(err error) error {
	if errdefs.IsInvalidArgument(err) || errdefs.IsNotFound(err) || errdefs.IsPermissionDenied(err) {
		return sandbox.CodeFailed.Errorf("Docker refused: %s", reason(err))
	}
	return err
}

func reason(err error) string { return strings.TrimPrefix(err.Error(), "Error response from daemon: ") }

func ignoreMissing(err error) error {
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}
