package engine

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
)

// Clone fills the workspace from the sandbox's install and the spec's repository, unless it has been filled already.
func (e *Engine) Clone(ctx context.Context, in steps.CloneInput) (steps.CloneResult, error) {
	record := in.Sandbox
	box := e.Store.Box(record.ID)
	guest, err := e.Runtime.Guest(ctx, record.Current.Container)
	if err != nil {
		return steps.CloneResult{}, err
	}
	order := guestapi.CloneInput{Timeout: record.Settings.Spec.SetupTimeout}
	if order.Install, err = e.installSpec(ctx, record); err != nil {
		return steps.CloneResult{}, err
	}
	base, err := e.unpackInstall(ctx, guest, record)
	if err != nil {
		return steps.CloneResult{}, err
	}
	if base != nil {
		order.BuiltOn = guestapi.BuiltOn{ID: record.Install.ID, Inputs: record.Install.Inputs}
	}
	if order.Earlier, err = earlierClone(ctx, box, in); err != nil {
		return steps.CloneResult{}, err
	}

	began := time.Now()
	cloned, err := sendRepository(ctx, guest, box, record.Settings, order)
	if err != nil {
		return steps.CloneResult{}, e.explainRefusedClone(ctx, record, began, err)
	}
	if err := recordStart(ctx, guest, box, record, base); err != nil {
		return steps.CloneResult{}, err
	}
	cloned = cloned.Bounded()
	key, err := e.installKey(ctx, record, cloned.InstallInputs)
	return steps.CloneResult{Notices: cloned.Notices, InstallKey: key, InstallInputs: cloned.InstallInputs}, err
}

// unpackInstall gives a new workspace its install, and returns that as a snapshot. If the install is damaged, the
// workspace goes without, and the script then runs in place.
func (e *Engine) unpackInstall(
	ctx context.Context, guest *guestapi.Client, record records.Sandbox,
) (checkpoint.Snapshot, error) {
	if record.Install == nil {
		return nil, nil
	}
	in := guestapi.UnpackInput{Layers: checkpoint.Snapshot{record.Install.Workspace}, BeforeClone: true}
	_, err := unpack(ctx, guest, e.Store.Box(record.ID), store.Workspace, in)
	if errors.Is(err, store.ErrDamaged) {
		return nil, e.Store.Uncache(ctx, record.Install.ID)
	}
	return in.Layers, err
}

// earlierClone returns the layers with what the operation has cloned into another workspace, if those have all of it.
func earlierClone(ctx context.Context, box store.Box, in steps.CloneInput) (checkpoint.Snapshot, error) {
	if in.Earlier.Workspace == "" || len(in.Settings.Spec.Checkpoint.Exclude) > 0 {
		return nil, nil
	}
	filling, err := box.Filling(ctx, records.Sandbox{Current: in.Earlier})
	return filling.Layers.WithoutInstall(), err
}

// sendRepository gives a guest an earlier clone, or else the spec's URL or the upload that stands for a folder.
func sendRepository(
	ctx context.Context, guest *guestapi.Client, box store.Box, settings records.Settings, order guestapi.CloneInput,
) (cloned guestapi.Cloned, err error) {
	send := func(ctx context.Context, content io.Reader) (err error) {
		cloned, err = guestapi.Clone.Send(ctx, guest, order, content)
		return err
	}
	if len(order.Earlier) > 0 {
		_, err = sendLayers(ctx, guest, box, store.Workspace, order.Earlier, send)
		return cloned, err
	}

	order.Branch = settings.Spec.Branch
	if settings.Repo == "" {
		order.URL = settings.Spec.Repo
		err = send(ctx, nil)
		return cloned, err
	}
	upload, err := box.Open(ctx, store.Files, settings.Repo)
	if err != nil {
		return cloned, err
	}
	defer upload.Close()
	order.Upload = true
	err = send(ctx, upload)
	return cloned, err
}
