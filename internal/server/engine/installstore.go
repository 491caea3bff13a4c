package engine

import (
	"bufio"
	"context"
	"errors"
	"io"
	"time"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/transcript/mask"
	"github.com/respawn/respawn/sandbox"
)

// StoreInstall puts what a builder has made in the cache. Of a result that may not be shared, it stores only why.
func (e *Engine) StoreInstall(ctx context.Context, in steps.BuildInput) (records.Install, error) {
	fromEarlierTry, err := e.Store.Install(ctx, in.ID)
	if err != nil {
		return records.Install{}, err
	}
	if fromEarlierTry != nil {
		return *fromEarlierTry, nil
	}
	image, err := e.describeSpecImage(ctx, in.Record)
	if err != nil {
		return records.Install{}, err
	}
	if err := e.Store.Box(in.Record.ID).PinInstall(ctx, in.ID); err != nil {
		return records.Install{}, err
	}

	install := records.Install{
		ID:        in.ID,
		CreatedAt: time.Now().UTC(),
		Sandbox:   in.Record.Name,
		Owner:     in.Record.Owner,
		Image:     image,
		Inputs:    in.Inputs,
	}
	withLayers, err := e.saveInstallLayers(ctx, in.Record, install)
	if unshared, ok := errors.AsType[unsharedError](err); ok {
		install.Unshared = string(unshared)
		err = e.Store.DiscardInstall(ctx, in.ID)
	} else {
		install = withLayers
	}
	if err == nil {
		err = e.Store.SaveInstall(ctx, install)
	}
	if err != nil {
		// What stays has no record, so no sandbox gets it, and a sweep removes it.
		_ = e.Store.DiscardInstall(context.WithoutCancel(ctx), in.ID)
		return records.Install{}, err
	}
	if err := e.Store.MakeRoomInCache(ctx, int64(e.CacheSize)); err != nil {
		e.Log.Warn("cannot evict installs", "error", err)
	}
	return install, nil
}

// saveInstallLayers returns the install with its layers and its size.
func (e *Engine) saveInstallLayers(
	ctx context.Context, record records.Sandbox, install records.Install,
) (records.Install, error) {
	builder, err := e.Runtime.Guest(ctx, record.Current.Builder().Container)
	if isNotRunning(err) {
		return install, guestapi.ErrBuilderStopped
	}
	if err != nil {
		return install, err
	}
	secrets, err := givenSecrets(ctx, builder)
	if err != nil {
		return install, err
	}
	forbidden := forbiddenTexts{secrets: secrets, builderName: mask.Set{}.With(record.Current.Builder().Container)}

	system := &installPart{name: store.InstalledSystem, dir: "/", forbidden: forbidden}
	install.System, err = e.saveInstallPart(ctx, builder, guestapi.PackInstalledSystem, install.ID, system)
	if err != nil {
		return install, err
	}
	workspace := &installPart{name: store.InstalledWorkspace, dir: sandbox.WorkspaceDir, forbidden: forbidden}
	install.Workspace, err = e.saveInstallPart(ctx, builder, guestapi.PackInstalledWorkspace, install.ID, workspace)
	if err != nil {
		return install, err
	}
	install.UnpackedBytes = system.bytes + workspace.bytes
	return install, e.Store.SaveInstallOutline(ctx, install.ID, &workspace.outline)
}

// maxGivenSecrets bounds a builder's list of its secrets.
const maxGivenSecrets = 16 << 20

// givenSecrets asks the builder, since looking the secrets up again may give other values than the script had.
func givenSecrets(ctx context.Context, builder *guestapi.Client) (mask.Set, error) {
	answer, err := guestapi.GivenSecrets.Open(ctx, builder, guestapi.None{}, nil)
	if err != nil {
		return mask.Set{}, err
	}
	defer answer.Close()
	values, err := guestapi.ReadLine[[]string](bufio.NewReader(answer), maxGivenSecrets)
	return mask.Set{}.With(values...), err
}

// saveInstallPart reads a layer on its way to the bucket, and stores nothing if that finds fault with it.
func (e *Engine) saveInstallPart(
	ctx context.Context, builder *guestapi.Client, call guestapi.Stream[guestapi.None], id string, part *installPart,
) (checkpoint.Layer, error) {
	ctx, progress := watchTransfer(ctx, builder, "stored")
	defer progress.Stop()
	stream, err := call.Open(ctx, builder, guestapi.None{}, nil)
	if err != nil {
		return checkpoint.Layer{}, err
	}
	defer stream.Close()

	inspected, toStore := io.Pipe()
	defer inspected.Close()
	go func() {
		passedOn := io.TeeReader(failAfter(stream, maxWorkspaceLayer), io.MultiWriter(toStore, progress))
		_ = toStore.CloseWithError(checkpoint.WriteOutline(&part.outline, passedOn, part.isOutlined, part.inspect))
	}()
	return e.Store.SaveInstallLayer(ctx, id, part.name, inspected)
}
