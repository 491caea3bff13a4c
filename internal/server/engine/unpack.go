package engine

import (
	"context"
	"errors"
	"io"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// unpack has a guest restore layers from the bucket. If one of them is damaged, the error has
// [store.ErrDamaged], and intact is the number of layers below that one.
func unpack(
	ctx context.Context, guest *guestapi.Client, box store.Box, kind store.Kind, in guestapi.UnpackInput,
) (intact int, err error) {
	totalSize := sandbox.Size(in.Layers.Size())
	transferCtx, progress := watchTransfer(ctx, guest, "of "+totalSize.String()+" restored")
	defer progress.Stop()
	layers := io.MultiReader(box.OpenLayers(transferCtx, kind, in.Layers)...)
	_, unpackErr := guestapi.Unpack.Send(transferCtx, guest, in, io.TeeReader(layers, progress))
	if unpackErr == nil {
		return len(in.Layers), nil
	}

	// A checksum shows damage only at a layer's end, and the guest may fail on it before that.
	intact, verifyErr := box.Verify(ctx, kind, in.Layers)
	if errors.Is(verifyErr, store.ErrDamaged) {
		return intact, verifyErr
	}
	return len(in.Layers), unpackErr
}

// intactLayers reads a snapshot from the bucket, and returns its layers below the first that is damaged.
func intactLayers(
	ctx context.Context, box store.Box, kind store.Kind, snapshot checkpoint.Snapshot,
) (checkpoint.Snapshot, error) {
	intact, err := box.Verify(ctx, kind, snapshot)
	if err != nil && !errors.Is(err, store.ErrDamaged) {
		return nil, err
	}
	return snapshot[:intact], nil
}
