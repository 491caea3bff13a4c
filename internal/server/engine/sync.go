package engine

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// maxSyncNotices bounds what a guest's answer adds to Temporal's history.
const maxSyncNotices = 5

// WriteSync gives the workspace the edits and commits of an upload. After [sandbox.CodeConflict], nothing has changed.
func (e *Engine) WriteSync(ctx context.Context, in steps.SyncInput) (steps.SyncResult, error) {
	header, err := e.readSyncHeader(ctx, in)
	if err != nil {
		return steps.SyncResult{}, err
	}
	tree, before, err := e.treeAndCheckpoint(ctx, in, header)
	if err != nil {
		return steps.SyncResult{}, err
	}
	if tree.BaseFor(before).Digest() != header.Base {
		return steps.SyncResult{}, sandbox.CodeConflict.Errorf(
			"nothing was changed: the sandbox was reset, restored or synced meanwhile; sync again")
	}
	guest, err := e.Runtime.Guest(ctx, in.Record.Current.Container)
	if err != nil {
		return steps.SyncResult{}, err
	}
	upload, err := e.Store.OpenUpload(ctx, in.Record.Name, in.Upload)
	if err != nil {
		return steps.SyncResult{}, err
	}
	defer upload.Close()
	synced, err := guestapi.Sync.Send(ctx, guest, guestapi.None{}, upload)
	if errors.Is(err, guestapi.ErrUnknownCall) {
		err = sandbox.CodeConflict.Errorf("%v", err)
	}

	result := steps.SyncResult{Files: changes.Name(changes.PathsOf(header.Edits))}
	for _, notice := range synced.Notices[:min(len(synced.Notices), maxSyncNotices)] {
		result.Notices = append(result.Notices, fmt.Sprintf("%.300s", notice))
	}
	return result, err
}

func (e *Engine) readSyncHeader(ctx context.Context, in steps.SyncInput) (guestapi.SyncHeader, error) {
	upload, err := e.Store.OpenUpload(ctx, in.Record.Name, in.Upload)
	if sandbox.CodeOf(err) == sandbox.CodeNotFound {
		return guestapi.SyncHeader{}, sandbox.CodeConflict.Errorf("nothing was changed: %v", err)
	}
	if err != nil {
		return guestapi.SyncHeader{}, err
	}
	defer upload.Close()
	header, err := guestapi.ReadLine[guestapi.SyncHeader](bufio.NewReader(upload), guestapi.MaxListingBytes)
	if err != nil {
		return header, sandbox.CodeConflict.Errorf("nothing was changed: the upload is not that of a sync (%v)", err)
	}
	return header, nil
}

func (e *Engine) treeAndCheckpoint(
	ctx context.Context, in steps.SyncInput, header guestapi.SyncHeader,
) (records.WorkingTree, records.Checkpoint, error) {
	box := e.Store.Box(in.Record.ID)
	tree, treeErr := box.WorkingTree(ctx, header.WorkingTree)
	found, checkpointErr := box.Checkpoint(ctx, in.Checkpoint)
	return tree, found, errors.Join(treeErr, checkpointErr)
}

// RecordSync moves a working tree's base to the files that it has sent, from the checkpoint that has them on.
func (e *Engine) RecordSync(ctx context.Context, in steps.SyncInput) error {
	upload, err := e.Store.OpenUpload(ctx, in.Record.Name, in.Upload)
	if err != nil {
		return err
	}
	defer upload.Close()
	blobs, err := changes.NewBlobs()
	if err != nil {
		return err
	}
	defer blobs.Close()
	header, err := guestapi.ReadSync(bufio.NewReader(upload), blobs)
	if err != nil {
		return err
	}
	tree, after, err := e.treeAndCheckpoint(ctx, in, header)
	if err != nil || tree.HasBaseAt(after) {
		return err
	}

	box := e.Store.Box(in.Record.ID)
	base := tree.BaseFor(after)
	base.Synced, err = saveSyncedLayer(ctx, box, base.Synced, header.Local, blobs)
	if err != nil {
		return err
	}
	return box.SaveWorkingTree(ctx, tree.WithBase(after, base))
}

// saveSyncedLayer stores a layer with some files, and with those of an earlier one if that has an id.
func saveSyncedLayer(
	ctx context.Context, box store.Box, earlier checkpoint.Layer, files []changes.Change, blobs changes.Blobs,
) (checkpoint.Layer, error) {
	ctx, release := context.WithCancel(ctx)
	defer release()
	var earlierContent io.Reader
	if earlier.ID != "" {
		earlierContent = box.OpenLayers(ctx, store.Workspace, checkpoint.Snapshot{earlier})[0]
	}
	content, writer := io.Pipe()
	defer content.Close()
	go func() {
		err := checkpoint.WriteVersions(writer, earlierContent, path.Base(sandbox.ProjectDir), files, blobs)
		_ = writer.CloseWithError(err)
	}()
	return box.SaveLayer(ctx, store.Workspace, records.NewID(), content)
}
