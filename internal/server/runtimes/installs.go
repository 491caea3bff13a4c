package runtimes

import (
	"context"
	"errors"
)

// InstallKeeper is the part of a [Runtime] that keeps installs unpacked on its host, for containers to share.
type InstallKeeper interface {
	// KeepInstall returns the id of an image that is the given one with an install's system. If the host lacks the
	// install, it has fill unpack it. Calls for one install must not overlap.
	KeepInstall(ctx context.Context, install Install, image string, fill FillInstall) (string, error)
	// KeptInstalls returns the ids of the installs that the host has any part of.
	KeptInstalls(ctx context.Context) ([]string, error)
	// DropInstall removes an install from the host. It reports false for one that a container or a volume needs.
	DropInstall(ctx context.Context, id string) (bool, error)
	// IsMadeImage reports whether the image with an id is an install or a snapshot, of any installation.
	IsMadeImage(ctx context.Context, id string) (bool, error)
}

// Install names an install, and the layer that has its part of the workspace.
type Install struct {
	ID    string
	Layer string
}

// FillInstall gives a running container an install's system and, if withWorkspace is set, its workspace. It then stops
// the container.
type FillInstall func(ctx context.Context, container string, withWorkspace bool) error

// KeepsNoInstalls is the [InstallKeeper] of a runtime without that capability.
type KeepsNoInstalls struct{}

// KeepInstall implements [InstallKeeper].
func (KeepsNoInstalls) KeepInstall(context.Context, Install, string, FillInstall) (string, error) {
	return "", errors.ErrUnsupported
}

// KeptInstalls implements [InstallKeeper].
func (KeepsNoInstalls) KeptInstalls(context.Context) ([]string, error) { return nil, nil }

// DropInstall implements [InstallKeeper].
func (KeepsNoInstalls) DropInstall(context.Context, string) (bool, error) { return true, nil }

// IsMadeImage implements [InstallKeeper].
func (KeepsNoInstalls) IsMadeImage(context.Context, string) (bool, error) { return false, nil }
