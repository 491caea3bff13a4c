// Package process runs each sandbox's guest as a local process in a folder, with no isolation and
// no limits. It is part of the server, is for a first look and for quick tests, and needs Linux.
package process

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// Each container and each volume has a folder with these entries.
const (
	// descriptionFile has the [runtimes.Container] that the resource was made for. It is written last,
	// and the resource exists from then on.
	descriptionFile = "description.json"
	// dataDir is a volume's content, or a container's home folder.
	dataDir = "data"
)

// A container's folder also has these entries, once it has been started.
const (
	pidFile    = "pid"
	pausedFile = "paused"
	socketFile = "guest.sock"
	runDir     = "run"
)

// Runtime implements [runtimes.Runtime].
type Runtime struct {
	runtimes.KeepsNoInstalls
	runtimes.CannotHalt

	// Dir holds a folder for each container and volume.
	Dir string
	// Guest is the guest binary; by default it is looked for.
	Guest string

	// startLock keeps two calls of Start from giving one container two guests, and so for the gateway.
	startLock sync.Mutex
}

var _ runtimes.Runtime = (*Runtime)(nil)

// path returns the folder of a kind of resource, or with names a path within it.
func (r *Runtime) path(kind runtimes.Kind, names ...string) string {
	return filepath.Join(r.Dir, string(kind)+"s", filepath.Join(names...))
}

// Capabilities implements [runtimes.Runtime]. Every image and every network is this machine's, so a
// spec that was written for Docker runs unchanged.
func (r *Runtime) Capabilities() runtimes.Capabilities {
	return runtimes.Capabilities{
		CanFreeze:              true,
		KeepsStoppedContainers: true,
		HasDefaultImage:        true,
		HasNamedNetworks:       true,
		NoSnapshotReason:       "the process runtime has no system of its own",
	}
}

// FindGuest returns the guest binary.
func (r *Runtime) FindGuest(context.Context) (string, error) {
	return runtimes.FindGuest(r.Guest, runtime.GOARCH, false)
}

// Ping implements [runtimes.Runtime].
func (r *Runtime) Ping(context.Context) error {
	if runtime.GOOS != "linux" {
		return sandbox.CodeFailed.Errorf("the process runtime needs Linux: use Docker")
	}
	return os.MkdirAll(r.Dir, 0o700)
}

// Prepare implements [runtimes.Runtime]. Every image is this machine.
func (r *Runtime) Prepare(context.Context, string, func(string)) (string, error) { return "host", nil }

// DescribeImage implements [runtimes.Runtime].
func (r *Runtime) DescribeImage(context.Context, string) (string, error) {
	return "local processes for " + runtime.GOARCH, nil
}

// Snapshot implements [runtimes.Runtime].
func (r *Runtime) Snapshot(context.Context, string, string, string) error {
	return errors.ErrUnsupported
}
