// Package runtimes says what respawn needs of whatever runs its sandboxes.
package runtimes

import (
	"context"
	"io"

	"github.com/respawn/respawn/sandbox"
)

// Runtime runs the sandboxes of one installation on one host.
//
// Every method can be called again with the same result, and none that changes anything is cut
// short by its context. None sees or touches what another installation or a user made. A
// [sandbox.Error] is final; any other error is worth another try.
type Runtime interface {
	// Ping fails if the runtime cannot run sandboxes now.
	Ping(ctx context.Context) error
	// FindGuest returns the path of the guest program that new containers would get.
	FindGuest(ctx context.Context) (string, error)
	// Prepare gets an image, or the default one for "", and returns its id.
	Prepare(ctx context.Context, image string, progress func(string)) (string, error)
	// Create makes a stopped container, and those of its volumes that do not exist. It returns the container's id.
	Create(ctx context.Context, container Container) (string, error)
	// Start runs a stopped container's guest, within limits.
	Start(ctx context.Context, name string, limits Limits) error
	// Pause freezes a running container's processes, and Thaw lets those of a paused one go on.
	Pause(ctx context.Context, name string) error
	Thaw(ctx context.Context, name string) error
	// Stop returns once a container, running or paused, has no processes. One that does not exist has none.
	Stop(ctx context.Context, name string) error
	// Inspect returns Running, Paused or Stopped for a container, Stopped for a volume, and "" for
	// what does not exist.
	Inspect(ctx context.Context, kind Kind, name string) (sandbox.State, error)
	// Remove removes a container in any state, a volume that no container has, or a snapshot.
	Remove(ctx context.Context, kind Kind, name string) error
	// List returns all that the installation's sandboxes have, of one kind.
	List(ctx context.Context, kind Kind) ([]Resource, error)
	// Dial opens a stream to the guest of a running container.
	Dial(ctx context.Context, name string) (io.ReadWriteCloser, error)
	// Snapshot saves a container's own file system as an image that belongs to another sandbox.
	Snapshot(ctx context.Context, name, image, sandboxID string) error
	// Release removes what sandboxes share, as far as none uses it.
	Release(ctx context.Context) error
}

// Container describes a container.
type Container struct {
	Name, SandboxID string
	Image, Network  string
	// Workspace and State name its volumes.
	Workspace, State string
	Limits           Limits
}

// Limits bound a container. Zero is no limit.
type Limits struct {
	CPUs   float64
	Memory sandbox.Size `json:",omitempty"` // zero is no size that can be read back
}

// Kind is a kind of [Resource].
type Kind string

// The kinds of resource.
const (
	Containers Kind = "container"
	Volumes    Kind = "volume"
	Snapshots  Kind = "snapshot"
)

// Kinds is the order in which resources can be removed.
var Kinds = []Kind{Containers, Volumes, Snapshots}

// Resource is something that a sandbox has on a host.
type Resource struct {
	Name, SandboxID string
	State           sandbox.State
}
