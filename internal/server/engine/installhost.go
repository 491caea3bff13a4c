package engine

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
)

// prepareInstall gets the host ready to make a container on the install of a result, whose image is the spec's own. It
// leaves out an install that cannot be used, and the script then runs in place.
func (e *Engine) prepareInstall(
	ctx context.Context, record records.Sandbox, prepared steps.PrepareResult,
) (steps.PrepareResult, error) {
	install := *prepared.Install
	image, err := e.describeSpecImage(ctx, record)
	if err != nil || image != install.Image {
		prepared.Install = nil
		return prepared, err
	}
	box := e.Store.Box(record.ID)
	if err := box.PinInstall(ctx, install.ID); err != nil {
		return prepared, err
	}
	withInstall, err := e.imageForInstall(ctx, box, install, prepared.Image)
	if errors.Is(err, store.ErrDamaged) {
		prepared.Install = nil
		prepared.Notices = append(prepared.Notices, damagedInstallNotice)
		return prepared, e.Store.Uncache(ctx, install.ID)
	}
	prepared.Image = withInstall
	return prepared, err
}

// keepInstall has the host unpack an install unless it has done so, and returns the image with its system.
func (e *Engine) keepInstall(
	ctx context.Context, box store.Box, install records.Install, image string,
) (string, error) {
	unlock, err := e.lock(ctx, install.ID)
	if err != nil {
		return "", err
	}
	unpacked := false
	fill := func(ctx context.Context, container string, withWorkspace bool) error {
		unpacked = true
		err := e.fillWithInstall(ctx, box, install, container, withWorkspace)
		return errors.Join(err, e.Runtime.Stop(ctx, container))
	}
	withInstall, err := e.Runtime.KeepInstall(ctx, runtimeInstall(&install), image, fill)
	e.installsWantedAt.Store(install.ID, time.Now())
	unlock()

	if err == nil && unpacked {
		if err := e.dropSpareInstalls(ctx); err != nil {
			e.Log.Warn("cannot remove installs from the host", "error", err)
		}
	}
	return withInstall, err
}

func runtimeInstall(install *records.Install) runtimes.Install {
	if install == nil {
		return runtimes.Install{}
	}
	return runtimes.Install{ID: install.ID, Layer: install.Workspace.ID}
}

func (e *Engine) fillWithInstall(
	ctx context.Context, box store.Box, install records.Install, container string, withWorkspace bool,
) error {
	guest, err := e.Runtime.Guest(ctx, container)
	if err != nil {
		return err
	}
	// Configuring marks a new volume as not whole, and the guest leaves one that is whole alone.
	if _, err := guestapi.Configure.Do(ctx, guest, guestapi.Config{}); err != nil {
		return err
	}
	if withWorkspace {
		in := guestapi.UnpackInput{Layers: checkpoint.Snapshot{install.Workspace}, Durable: true}
		if _, err := unpack(ctx, guest, box, store.Workspace, in); err != nil {
			return err
		}
	}
	return applyInstalledSystem(ctx, guest, box, install)
}

func applyInstalledSystem(ctx context.Context, guest *guestapi.Client, box store.Box, install records.Install) error {
	send := func(ctx context.Context, layer io.Reader) error {
		_, err := guestapi.ApplyInstalledSystem.Send(ctx, guest, install.System, layer)
		return err
	}
	_, err := sendLayers(ctx, guest, box, store.Workspace, checkpoint.Snapshot{install.System}, send)
	return err
}

// giveInstalledSystem is for a container that has just started on an image without its install. If that is damaged, the
// container goes without, and the script then runs in place.
func (e *Engine) giveInstalledSystem(ctx context.Context, record records.Sandbox) error {
	guest, err := e.Runtime.Guest(ctx, record.Current.Container)
	if err != nil {
		return err
	}
	status, err := installStatus(ctx, guest)
	if err != nil || status.HasSystem {
		return err
	}
	err = applyInstalledSystem(ctx, guest, e.Store.Box(record.ID), *record.Install)
	if errors.Is(err, store.ErrDamaged) {
		return e.Store.Uncache(ctx, record.Install.ID)
	}
	return err
}

// dropSpareInstalls removes from the host the installs that have left the cache, and then the oldest, until all take no
// more than the cache's size. It removes none that a sandbox has, or is about to.
func (e *Engine) dropSpareInstalls(ctx context.Context) error {
	began := time.Now()
	kept, err := e.keptInstalls(ctx)
	if err != nil {
		return err
	}
	excess := -int64(e.CacheSize)
	for _, install := range kept {
		excess += install.UnpackedBytes
	}
	for _, install := range kept {
		if isCached := !install.CreatedAt.IsZero(); isCached && excess <= 0 {
			break
		}
		dropped, err := e.dropUnlessWanted(ctx, install.ID, began)
		if err != nil {
			return err
		}
		if dropped {
			excess -= install.UnpackedBytes
		}
	}
	return nil
}

// keptInstalls returns the host's installs, oldest first. One that has left the cache has only its id, and comes first.
func (e *Engine) keptInstalls(ctx context.Context) ([]records.Install, error) {
	ids, err := e.Runtime.KeptInstalls(ctx)
	if err != nil {
		return nil, err
	}
	var kept []records.Install
	for _, id := range ids {
		cached, err := e.Store.Install(ctx, id)
		if err != nil {
			return nil, err
		}
		if cached == nil {
			cached = &records.Install{ID: id}
		}
		kept = append(kept, *cached)
	}
	slices.SortFunc(kept, func(a, b records.Install) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return kept, nil
}

// dropUnlessWanted spares an install for which an operation may have prepared and not yet made its container. The
// runtime spares those that containers have.
func (e *Engine) dropUnlessWanted(ctx context.Context, id string, since time.Time) (bool, error) {
	wanted, err := e.isPinnedByOperation(ctx, id)
	if err != nil || wanted {
		return false, err
	}
	unlock, err := e.lock(ctx, id)
	if err != nil {
		return false, err
	}
	defer unlock()
	stored, _ := e.installsWantedAt.Load(id)
	if wantedAt, ok := stored.(time.Time); ok && wantedAt.After(since) {
		return false, nil
	}
	return e.Runtime.DropInstall(ctx, id)
}

func (e *Engine) isPinnedByOperation(ctx context.Context, id string) (bool, error) {
	stored, err := e.Store.StoredInstalls(ctx)
	at := slices.IndexFunc(stored, func(install store.StoredInstall) bool { return install.ID == id })
	if err != nil || at < 0 {
		return false, err
	}
	for _, sandboxID := range stored[at].PinnedBy {
		record, err := e.Store.Box(sandboxID).Record(ctx)
		if err != nil {
			return false, err
		}
		if record != nil && record.Intent != nil && record.Intent.Making.Host == e.Host {
			return true, nil
		}
	}
	return false, nil
}
