package guestapi

import (
	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/sandbox"
)

// These calls are about install.sh. A result that is to be shared is made in a builder: a container of its own, whose
// Clone is given the InstallFiles of a sandbox.
var (
	// GetInstallStatus changes nothing.
	GetInstallStatus = Call[None, InstallStatus]{"/v1/install-status"}
	// InstallFiles sends, as a tar, the script and the key files that the last Clone found.
	InstallFiles = Stream[None]{"/v1/install-files"}
	// UnkeyedFiles takes the output of an install that failed. It returns the files of the project that this
	// complains of, and that the install was not given.
	UnkeyedFiles = Call[string, []string]{"/v1/unkeyed-files"}
	// Install starts a run of install.sh, or attaches to the run with that ID, and waits for it. SetupOutput follows it.
	Install = Call[InstallInput, SetupResult]{"/v1/install"}
	// GivenSecrets sends, as a line of JSON, the values that a builder has had. A secret may have been rotated since.
	GivenSecrets = Stream[None]{"/v1/given-secrets"}
	// PackInstalledWorkspace and PackInstalledSystem send, as a layer each, what a builder's run has made.
	PackInstalledWorkspace = Stream[None]{"/v1/pack-installed-workspace"}
	PackInstalledSystem    = Stream[None]{"/v1/pack-installed-system"}
	// ApplyInstalledSystem puts the layer that follows on the container's own files.
	ApplyInstalledSystem = Call[checkpoint.Layer, None]{"/v1/apply-installed-system"}
)

// InstallSpec is a sandbox's install.sh. Script, if set, replaces the repository's own, and Key the usual key files.
type InstallSpec struct {
	Script []byte   `json:"script"`
	Key    []string `json:"key,omitempty"`
}

// InstallStatus says what a container has of an install.
type InstallStatus struct {
	// LowerLayer is the layer that the workspace is an overlay on, if it is one. Unpack is not sent that layer.
	LowerLayer string `json:"lower_layer,omitempty"`
	// HasSystem says that the container's own files have those of some install.
	HasSystem bool `json:"has_system,omitempty"`
}

// BuiltOn names the install that a workspace has been given ahead of its clone.
type BuiltOn struct {
	ID string `json:"id"`
	// Inputs is the [Cloned.InstallInputs] that the install was made from.
	Inputs string `json:"inputs"`
}

// InstallInput is one run of install.sh.
type InstallInput struct {
	InstallSpec
	ID      string           `json:"id"`
	Timeout sandbox.Duration `json:"timeout"`
	// SharedAs is set in a builder, to the id that the result will have. Without it the script runs in place.
	SharedAs string `json:"shared_as,omitempty"`
}

// InstallState says whether a sandbox has what its install.sh would make now.
type InstallState string

// The states of an install.
const (
	NoInstall      InstallState = ""
	InstallCurrent InstallState = "current"
	InstallStale   InstallState = "stale"
)

// InstallExportsFile names the entry of an install's system layer that has the variables which the script exported.
const InstallExportsFile = ".respawn-exports"

// MaxKeyFileBytes bounds an install's key files, all together.
const MaxKeyFileBytes = 1 << 30

// ErrBuilderStopped is final, since a builder that has been started again does not know what its script changed.
var ErrBuilderStopped = sandbox.CodeFailed.Errorf(
	"the install's container was stopped before its result was stored; try again")
