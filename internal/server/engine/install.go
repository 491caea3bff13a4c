package engine

import (
	"context"
	"errors"
	"time"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// This file finds installs in the bucket's cache. installrun.go makes one, and installhost.go gives one to a container.

// installSpec returns a sandbox's install.sh as a guest takes it.
func (e *Engine) installSpec(ctx context.Context, record records.Sandbox) (guestapi.InstallSpec, error) {
	script, err := e.uploadedScript(ctx, record, record.Settings.Install)
	return guestapi.InstallSpec{Script: script, Key: record.Settings.Spec.Install.Key}, err
}

// installKey returns the key of the install that a clone calls for, or "" for one with no install.sh. If the sandbox
// was started on another, it corrects the hint for the next.
func (e *Engine) installKey(ctx context.Context, record records.Sandbox, inputs string) (string, error) {
	key := ""
	if inputs != "" {
		image, err := e.describeSpecImage(ctx, record)
		if err != nil {
			return "", err
		}
		key = record.InstallKey(image, inputs)
	}
	if key == record.Install.Key() {
		return key, nil
	}
	return key, e.Store.SaveInstallHint(ctx, record.InstallHint(), key)
}

// guessInstall returns the install that the last sandbox with such settings needed, or nil.
func (e *Engine) guessInstall(ctx context.Context, record records.Sandbox) (steps.FindInstallResult, error) {
	key, err := e.Store.InstallHint(ctx, record.InstallHint())
	if err != nil || key == "" {
		return steps.FindInstallResult{}, err
	}
	found, err := e.FindInstall(ctx, record, key)
	if found.Install != nil && found.Install.Unshared != "" {
		found.Install = nil
	}
	return found, err
}

// FindInstall returns the cached install with a key, pinned for the sandbox. It takes a damaged one out of the cache.
func (e *Engine) FindInstall(ctx context.Context, record records.Sandbox, key string) (steps.FindInstallResult, error) {
	install, err := e.Store.NewestInstall(ctx, key)
	if install == nil || install.Unshared != "" {
		return steps.FindInstallResult{Install: install}, err
	}
	box := e.Store.Box(record.ID)
	if err := box.PinInstall(ctx, install.ID); err != nil {
		return steps.FindInstallResult{}, err
	}
	// An eviction that has not seen the pin has removed the record by now.
	install, err = e.Store.Install(ctx, install.ID)
	if install == nil {
		return steps.FindInstallResult{}, err
	}

	for _, layer := range install.Layers() {
		err := e.verifyInstallLayer(ctx, box, layer)
		if errors.Is(err, store.ErrDamaged) {
			return steps.FindInstallResult{Notices: []string{damagedInstallNotice}}, e.Store.Uncache(ctx, install.ID)
		}
		if err != nil {
			return steps.FindInstallResult{}, err
		}
	}
	return steps.FindInstallResult{Install: install}, nil
}

const damagedInstallNotice = "the cached result of install.sh is damaged, so the script runs again"

// verifiedLayer is an install's layer as the bucket described it when it was last found whole.
type verifiedLayer struct {
	version store.ObjectVersion
	at      time.Time
}

// reverifyAfter is how long a layer that the bucket shows as unchanged is taken to be whole.
const reverifyAfter = time.Hour

// verifyInstallLayer is [store.Box.Verify] for a layer that many sandboxes build on, which need not all read it.
func (e *Engine) verifyInstallLayer(ctx context.Context, box store.Box, layer checkpoint.Layer) error {
	unlock, err := e.lock(ctx, layer.ID)
	if err != nil {
		return err
	}
	defer unlock()
	version, err := box.LayerVersion(ctx, layer)
	if err != nil {
		return err
	}
	stored, _ := e.verifiedLayers.Load(layer)
	if last, ok := stored.(verifiedLayer); ok && last.version == version && time.Since(last.at) < reverifyAfter {
		return nil
	}
	if _, err := box.Verify(ctx, store.Workspace, checkpoint.Snapshot{layer}); err != nil {
		return err
	}
	e.verifiedLayers.Store(layer, verifiedLayer{version: version, at: time.Now()})
	return nil
}

// installStatus returns the zero status for a guest that is older than installs.
func installStatus(ctx context.Context, guest *guestapi.Client) (guestapi.InstallStatus, error) {
	status, err := guestapi.GetInstallStatus.Do(ctx, guest, guestapi.None{})
	if errors.Is(err, guestapi.ErrUnknownCall) {
		return guestapi.InstallStatus{}, nil
	}
	return status, err
}

// checkGuestInstalls refuses a guest that would pass over the install in a sandbox's settings.
func checkGuestInstalls(ctx context.Context, guest *guestapi.Client, record records.Sandbox) error {
	if record.Settings.Spec.Install.IsZero() {
		return nil
	}
	_, err := guestapi.GetInstallStatus.Do(ctx, guest, guestapi.None{})
	if errors.Is(err, guestapi.ErrUnknownCall) {
		return sandbox.CodeConflict.Errorf("install: %v", err)
	}
	return err
}
