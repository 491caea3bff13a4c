package engine

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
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
	image, err := e.Runtime.DescribeImage(ctx, in.Record.Settings.Spec.Image)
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
	config, configErr := e.GuestConfig(ctx, record)
	status, statusErr := installStatus(ctx, builder)
	if err := errors.Join(configErr, statusErr); err != nil {
		return install, err
	}
	secrets := mask.Set{}.With(slices.Collect(maps.Values(config.Secrets))...).With(config.GitToken)

	system := &installPart{name: store.InstalledSystem, call: guestapi.PackInstalledSystem, dir: "/", secrets: secrets}
	if install.System, err = e.saveInstallPart(ctx, builder, install.ID, system); err != nil {
		return install, err
	}
	workspace := &installPart{
		name:      store.InstalledWorkspace,
		call:      guestapi.PackInstalledWorkspace,
		dir:       sandbox.WorkspaceDir,
		secrets:   secrets,
		ownFolder: mask.Set{}.With(status.OwnFolder),
	}
	if install.Workspace, err = e.saveInstallPart(ctx, builder, install.ID, workspace); err != nil {
		return install, err
	}
	install.UnpackedBytes = system.bytes + workspace.bytes
	return install, e.Store.SaveInstallOutline(ctx, install.ID, &workspace.outline)
}

// saveInstallPart reads a layer on its way to the bucket, and stores nothing if that finds fault with it.
func (e *Engine) saveInstallPart(
	ctx context.Context, builder *guestapi.Client, id string, part *installPart,
) (checkpoint.Layer, error) {
	ctx, progress := watchTransfer(ctx, builder, "stored")
	defer progress.Stop()
	stream, err := part.call.Open(ctx, builder, guestapi.None{}, nil)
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

// installPart is one of an install's layers, and what is learnt of it as it goes by.
type installPart struct {
	name store.InstallPart
	call guestapi.Stream[guestapi.None]
	// dir is the folder that the layer's paths start in.
	dir string
	// secrets and ownFolder are what it may not hold.
	secrets, ownFolder mask.Set

	bytes, files  int64
	outline       bytes.Buffer
	outlinedBytes int64
}

// maxOutlinedBytes bounds the files of an outline, which is made in memory.
const maxOutlinedBytes = 8 << 20

// isOutlined selects the files that say which others git ignores, such as the one that Python puts in an environment.
func (p *installPart) isOutlined(entry *tar.Header) bool {
	cost := entry.Size + int64(len(entry.Name))
	if path.Base(entry.Name) != ".gitignore" || p.outlinedBytes+cost > maxOutlinedBytes {
		return false
	}
	p.outlinedBytes += cost
	return true
}

// unsharedError says why an install's result is not stored.
type unsharedError string

func (u unsharedError) Error() string { return string(u) }

func (p *installPart) inspect(entry *tar.Header, content io.Reader) error {
	p.bytes += entry.Size
	p.files++
	if p.bytes > sandbox.MaxWorkspaceBytes || p.files > 2*sandbox.MaxWorkspaceFiles {
		return sandbox.CodeFailed.Errorf("what install.sh wrote is over the limit of %s or %d files",
			sandbox.Size(sandbox.MaxWorkspaceBytes), sandbox.MaxWorkspaceFiles)
	}
	secret := mask.Finder{Set: p.secrets}
	ownFolder := mask.Finder{Set: p.ownFolder}
	finders := io.MultiWriter(&secret, &ownFolder)
	_, _ = io.WriteString(finders, entry.Name+"\n"+entry.Linkname+"\n") // A finder takes every write.
	if _, err := io.Copy(finders, content); err != nil {
		return err
	}

	file := fmt.Sprintf("%.200q", p.secrets.String(path.Join(p.dir, entry.Name)))
	switch {
	case secret.Found && p.name == store.InstalledSystem && entry.Name == guestapi.InstallExportsFile:
		return unsharedError("a variable that it exports holds a secret's value")
	case secret.Found:
		return unsharedError(file + " holds a secret's value")
	case ownFolder.Found:
		return unsharedError(file + " holds the workspace's path, which without containers is another for each sandbox")
	}
	return nil
}
