package steps

import (
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// The activities on install.sh and its cache.
var (
	// FindInstall returns the cached install with a key, pinned for the sandbox.
	FindInstall = Activity[ItemInput, FindInstallResult]{"FindInstall"}
	// AwaitInstall returns once the lock on a key is free, with what its holder has to say.
	AwaitInstall = Activity[string, InstallRelease]{"AwaitInstall"}
	// BuildInstall runs install.sh in a container of its own, or attaches to that run.
	BuildInstall = Action[BuildInput]{"BuildInstall"}
	// StoreInstall puts what that run has made in the cache.
	StoreInstall = Activity[BuildInput, records.Install]{"StoreInstall"}
	// InstallInPlace runs install.sh in the sandbox itself, or attaches to the run with an id.
	InstallInPlace = Action[ItemInput]{"InstallInPlace"}
)

// FindInstallResult has no install if the cache has none that a new sandbox may get.
type FindInstallResult struct {
	Install *records.Install `json:"install,omitempty"`
	Notices []string         `json:"notices,omitempty"`
}

// InstallRelease is what the holder of an install's lock tells those that have waited.
type InstallRelease struct {
	// Failure is set if the script has failed, as it would for those with the same Conditions.
	Failure    string            `json:"failure,omitempty"`
	Conditions InstallConditions `json:"conditions,omitzero"`
}

// InstallConditions are no part of an install's key, and can make its script fail.
type InstallConditions struct {
	Host    string           `json:"host"`
	Memory  sandbox.Size     `json:"memory"`
	Timeout sandbox.Duration `json:"timeout"`
}

// BuildInput is an install to make for a sandbox that has been cloned.
type BuildInput struct {
	Record records.Sandbox `json:"record"`
	// ID is the install's, and Run that of the script's run.
	ID  string `json:"id"`
	Run string `json:"run"`
	// Inputs is the clone's [CloneResult.InstallInputs].
	Inputs string `json:"inputs"`
}
