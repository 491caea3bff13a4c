// Package runtimes says what respawn needs of whatever runs its sandboxes, and keeps the connections
// to the guests in them. It is part of the server.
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
// [sandbox.Error] is final, an outage (see [Outagef]) is waited out, and any other error is worth another try.
type Runtime interface {
	InstallKeeper
	Halter
	GatewayKeeper

	// Capabilities says what the runtime can do. It does no I/O, and its answer never changes.
	Capabilities() Capabilities
	// Ping fails if the runtime cannot run sandboxes now.
	Ping(ctx context.Context) error
	// FindGuest returns the path of the guest program that new containers would get.
	FindGuest(ctx context.Context) (string, error)
	// Prepare gets an image, or the default one for "", and returns its id.
	Prepare(ctx context.Context, image string, progress func(string)) (string, error)
	// DescribeImage says what an image that Prepare has got is made of. Hosts whose images are alike say the same.
	DescribeImage(ctx context.Context, image string) (string, error)
	// Create makes those of a container's volumes that do not exist and, if the runtime keeps stopped
	// containers, the container. It returns the container's id, which stays the same across stops and starts.
	Create(ctx context.Context, container Container) (string, error)
	// Start runs the guest of a container that Create was given, and fails for good if what Create made
	// is gone. The description is the same as then, except that the limits may have changed.
	//
	// Start may have to wait, as for a node with room or for an image. It reports why with pace.Say on
	// ctx, and sets its own limit on the wait. Only such a wait ends with ctx. It fails with records.CodeStranded if
	// the container could start on new volumes, and not on these.
	Start(ctx context.Context, container Container) error
	// Pause freezes a running container's processes.
	Pause(ctx context.Context, name string) error
	// Thaw lets the processes of a paused container go on. It does nothing to any other, so it succeeds
	// on a runtime that cannot freeze.
	Thaw(ctx context.Context, name string) error
	// Stop returns once a container, running or paused, has no processes. One that does not exist has none.
	Stop(ctx context.Context, name string) error
	// Inspect returns Running, Paused or Stopped for a container, Stopped for a volume or a snapshot, and
	// [Absent] for what does not exist.
	Inspect(ctx context.Context, kind Kind, name string) (sandbox.State, error)
	// Remove removes a container in any state, a volume that no container has, or a snapshot.
	Remove(ctx context.Context, kind Kind, name string) error
	// List returns all that the installation's sandboxes have, of one kind. What is of no more use, and has yet to be
	// removed, is listed as [Absent].
	List(ctx context.Context, kind Kind) ([]Resource, error)
	// Dial opens a stream to the guest of a running container. The stream may be cut while the container
	// runs on, even with a clean end of file, so its end says nothing of the container. The caller dials again.
	Dial(ctx context.Context, name string) (io.ReadWriteCloser, error)
	// Snapshot saves a container's own file system as an image that belongs to another sandbox.
	Snapshot(ctx context.Context, name, image, sandboxID string) error
	// Release removes what sandboxes share, as far as none uses it or needs it to start again.
	Release(ctx context.Context) error
}

// Capabilities are the ways in which runtimes differ. The engine asks a runtime for nothing that it
// lacks, and tells the user what to do instead. A runtime that is asked anyway fails with
// [errors.ErrUnsupported].
type Capabilities struct {
	// CanFreeze says that Pause works. Without it, no container is ever Paused.
	CanFreeze bool

	// KeepsStoppedContainers says that a container exists, with the files outside its volumes, from
	// Create until Remove.
	//
	// Without it, as for a pod, only the volumes exist after Create and after Stop, and each Start makes
	// the container anew from its image. One whose guest ended by itself may be Stopped until the next
	// Start, Stop or Remove.
	KeepsStoppedContainers bool

	// CanHalt says that the methods of [Halter] work. A runtime that keeps stopped containers has no need of them.
	CanHalt bool

	// HasDefaultImage says that the runtime has the default image or can build it, so Prepare takes "".
	HasDefaultImage bool

	// CanSnapshot says that Snapshot works. Without it, List and Inspect find no snapshots.
	CanSnapshot bool
	// NoSnapshotReason is a clause that tells the user why the runtime cannot. It is "" if it can.
	NoSnapshotReason string

	// KeepsInstalls says that KeepInstall works. Without it, each new container has its install unpacked into it.
	KeepsInstalls bool

	// HasNamedNetworks says that a container's network may be the name of one that the user has made.
	// Every runtime takes [sandbox.NetworkDefault] and [sandbox.NetworkNone].
	HasNamedNetworks bool
}

// Absent is the state of a resource that does not exist.
const Absent sandbox.State = ""

// Container describes a container. Its JSON is a stored format of the process runtime.
type Container struct {
	Name      string
	SandboxID string
	// Image is an id that Prepare returned.
	Image   string
	Network string
	// Workspace and State name its volumes.
	Workspace string
	State     string
	Limits    Limits
	// Install is the one that a new workspace is to share, if the host keeps it and can share it. The guest says which.
	Install Install `json:",omitzero"`
	// BehindGateway says that it has a way to the gateway and no other network, whatever Network is.
	BehindGateway bool `json:",omitempty"`
	// IsHelper says that it only reads another's volumes for a moment. See also [WithUntrustedImage].
	IsHelper bool `json:",omitempty"`
}

// Limits bound a container. Zero is no limit.
type Limits struct {
	CPUs float64
	// Memory is left out of JSON when it is zero, since a size of zero cannot be parsed.
	Memory sandbox.Size `json:",omitempty"`
	// Disk is the size of the workspace, on a runtime whose volumes have one. For that, zero is its default.
	Disk sandbox.Size `json:",omitempty"`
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
	Name      string
	SandboxID string
	State     sandbox.State
	// BehindGateway is that of a container's description.
	BehindGateway bool
	// Warning, if set, tells the user what has happened to a container, such as an eviction.
	Warning string
}
