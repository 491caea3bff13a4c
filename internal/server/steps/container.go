package steps

import (
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
)

// The activities on containers.
var (
	// Inspect returns what the host has of a placement.
	Inspect = Activity[records.Placement, records.Observation]{"Inspect"}
	// Prepare checks a sandbox's network and secrets and, if its placement has no image yet, gets one. So
	// what would keep it from starting is known before anything is stopped.
	Prepare = Activity[PrepareInput, PrepareResult]{"Prepare"}
	// CreateContainer makes a placement's container and volumes, and returns the container's id.
	CreateContainer = Activity[records.Sandbox, string]{"CreateContainer"}
	// StartContainer runs the container and gives its guest the spec's environment and secrets.
	StartContainer = Activity[StartStopInput, guestapi.Status]{"StartContainer"}
	// StopContainer returns once the container has no processes.
	StopContainer = Action[StartStopInput]{"StopContainer"}
	// PauseContainer freezes the container's processes.
	PauseContainer = Action[records.Sandbox]{"PauseContainer"}
	// ThawContainer lets the container's processes go on, and its guest admit turns again.
	ThawContainer = Activity[records.Placement, guestapi.Status]{"ThawContainer"}
	// CloseIfIdle has the guest admit nothing more, unless it has been used lately.
	CloseIfIdle = Activity[IdleInput, guestapi.Status]{"CloseIfIdle"}
	// Quiesce ends live turns and every process but the guest.
	Quiesce = Activity[records.Sandbox, guestapi.Quiesced]{"Quiesce"}
	// CheckEgress refuses an allowlist that would not hold for a container with processes.
	CheckEgress = Action[records.Sandbox]{"CheckEgress"}
	// ApplyEgress gives the gateway the rules of a sandbox whose container has processes.
	ApplyEgress = Action[records.Sandbox]{"ApplyEgress"}
	// RemoveResources removes the container, volumes and image that a placement names.
	RemoveResources = Action[records.Placement]{"RemoveResources"}
	// RemoveStrays removes all that the host has of a sandbox, but for what is to be kept.
	RemoveStrays = Action[StraysInput]{"RemoveStrays"}
	// SnapshotSystem saves a container's own file system as an image.
	SnapshotSystem = Action[SnapshotInput]{"SnapshotSystem"}
)

// PrepareInput is a sandbox that is about to start.
type PrepareInput struct {
	records.Sandbox
	// GuessInstall asks for the install that the last sandbox with such settings needed.
	GuessInstall bool `json:"guess_install,omitempty"`
}

// PrepareResult is the image for a new container, and what a user should know before it starts.
type PrepareResult struct {
	Image string `json:"image,omitempty"`
	// System is the snapshot that the placement names, or "" if the host no longer has it.
	System string `json:"system,omitempty"`
	// Install is what the container is to be built on. It is nil if the sandbox's own can no longer be used.
	Install *records.Install `json:"install,omitempty"`
	Notices []string         `json:"notices,omitempty"`
	// BehindGateway says that the worker has seen the spec's egress, which one of the first release passes over.
	BehindGateway bool `json:"behind_gateway,omitempty"`
}

// StartStopInput is a sandbox whose container is to be started or stopped.
type StartStopInput struct {
	Record records.Sandbox `json:"record"`
	// KeepsSlot says that the operation stops the sandbox and starts it again, and that it counts against the
	// host's limit of running sandboxes throughout.
	KeepsSlot bool `json:"has_place,omitempty"`
}

// IdleInput names a container, and how long it must have been unused to be closed.
type IdleInput struct {
	Placement records.Placement `json:"placement"`
	For       time.Duration     `json:"for"`
}

// StraysInput is a sandbox, and what is to be kept of it.
type StraysInput struct {
	SandboxID string            `json:"sandbox_id"`
	Kept      records.Placement `json:"kept,omitzero"`
}

// SnapshotInput names a container, and the image that another sandbox gets of it.
type SnapshotInput struct {
	Container string `json:"container"`
	Image     string `json:"image"`
	SandboxID string `json:"sandbox_id"`
}

// ErrNotRunning is the error of a step that needs a running container. Its caller resumes the sandbox and
// tries again.
var ErrNotRunning = guestapi.CodeNotReady.Errorf("the sandbox is not running")
