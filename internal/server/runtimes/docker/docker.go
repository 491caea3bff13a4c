// Package docker runs sandboxes as Docker containers. It is part of the server. In this package "the
// engine" is Docker's.
package docker

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"sync"

	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"
	"golang.org/x/sync/semaphore"

	"github.com/respawn/respawn/internal/server/runtimes"
)

// These labels are on all that respawn makes. What sandboxes share has no sandbox label.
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
	// NoOverlays gives each sandbox a copy of its install, even where the engine could share it.
	NoOverlays bool
	// Logger gets the engine's warnings. It may be nil.
	Logger *slog.Logger
}

// Runtime implements [runtimes.Runtime]. Its locks are semaphores, so that a wait for one ends with
// its context.
type Runtime struct {
	Options
	runtimes.CannotHalt
	client   *client.Client
	timeouts timeouts
	// imageLocks has, by an image's name, the lock that is held while it is pulled or built.
	imageLocks sync.Map
	// firstStreams has, by container, the stream that was opened at its start and has not been dialled yet.
	firstStreams sync.Map

	// createLock keeps Release from removing what a container is about to use. Each Create takes one
	// unit, and Release takes allCreations.
	createLock *semaphore.Weighted

	// sharedLock is held while the guest's volume or the default network is made, and guards filledGuestVolume.
	sharedLock *semaphore.Weighted
	// filledGuestVolume is the volume that this process has seen hold all of the guest.
	filledGuestVolume string

	// gatewayLock is held while the gateway is looked for and started.
	gatewayLock *semaphore.Weighted

	// probeLock guards overlaysWork, which is nil until the engine has been tried.
	probeLock    *semaphore.Weighted
	overlaysWork *bool
}

const allCreations = math.MaxInt32

var _ runtimes.Runtime = (*Runtime)(nil)

// New finds the engine as the docker command does. It does not call it.
func New(options Options) (*Runtime, error) {
	dockerClient, err := newClient()
	if err != nil {
		return nil, err
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	return &Runtime{
		Options:     options,
		client:      dockerClient,
		timeouts:    defaultTimeouts,
		createLock:  semaphore.NewWeighted(allCreations),
		sharedLock:  semaphore.NewWeighted(1),
		gatewayLock: semaphore.NewWeighted(1),
		probeLock:   semaphore.NewWeighted(1),
	}, nil
}

// Capabilities implements [runtimes.Runtime].
func (r *Runtime) Capabilities() runtimes.Capabilities {
	return runtimes.Capabilities{
		CanFreeze:              true,
		KeepsStoppedContainers: true,
		HasDefaultImage:        true,
		CanSnapshot:            true,
		KeepsInstalls:          true,
		HasNamedNetworks:       true,
	}
}

// Ping implements [runtimes.Runtime].
func (r *Runtime) Ping(ctx context.Context) error {
	if _, err := callWithin(ctx, r.timeouts.read, r.client.Ping); err != nil {
		return fmt.Errorf("the Docker engine does not answer at %s: start it, or set DOCKER_HOST: %w",
			r.client.DaemonHost(), err)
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

func (r *Runtime) installationFilter() filters.Args {
	return filters.NewArgs(filters.Arg("label", labelInstallation+"="+r.Installation))
}

// owns reports whether this installation made the resource with a name and labels.
func (r *Runtime) owns(name string, labels map[string]string) bool {
	return strings.HasPrefix(name, namePrefix) && labels[labelInstallation] == r.Installation
}
