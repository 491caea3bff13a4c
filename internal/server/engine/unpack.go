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
	if err := checkGuestReads(ctx, guest, in.Layers); err != nil {
		return 0, err
	}
	lacking, err := layersLacking(ctx, guest, in.Layers)
	if err != nil {
		return 0, err
	}
	intact, err = sendLayers(ctx, guest, box, kind, lacking, func(ctx context.Context, layers io.Reader) error {
		_, err := guestapi.Unpack.Send(ctx, guest, in, layers)
		return err
	})
	return len(in.Layers) - len(lacking) + intact, err
}

// checkGuestReads refuses layers of a format that is newer than a guest. A container keeps the guest that it was made
// with, which would restore such layers wrongly.
func checkGuestReads(ctx context.Context, guest *guestapi.Client, layers checkpoint.Snapshot) error {
	if layers.Format() == checkpoint.FormatPlain {
		return nil
	}
	status, err := guestapi.GetStatus.Do(ctx, guest, guestapi.None{})
	if err != nil {
		return err
	}
	if status.LayerFormat < layers.Format() {
		return sandbox.CodeFailed.Errorf("an earlier release made the sandbox's container, which cannot read this " +
			"checkpoint; give it a new one with respawn recycle, and try again")
	}
	return nil
}

// layersLacking leaves out of a snapshot the install that a guest's workspace is an overlay on.
func layersLacking(
	ctx context.Context, guest *guestapi.Client, snapshot checkpoint.Snapshot,
) (checkpoint.Snapshot, error) {
	if len(snapshot) == 0 || snapshot[0].Install == "" {
		return snapshot, nil
	}
	status, err := installStatus(ctx, guest)
	if status.LowerLayer == snapshot[0].ID {
		return snapshot[1:], nil
	}
	return snapshot, err
}

// sendLayers has send give a guest layers from the bucket, one after another. It returns what [unpack] does.
func sendLayers(
	ctx context.Context, guest *guestapi.Client, box store.Box, kind store.Kind, layers checkpoint.Snapshot,
	send func(context.Context, io.Reader) error,
) (intact int, err error) {
	totalSize := sandbox.Size(layers.Size())
	transferCtx, progress := watchTransfer(ctx, guest, "of "+totalSize.String()+" restored")
	defer progress.Stop()
	content := io.MultiReader(box.OpenLayers(transferCtx, kind, layers)...)
	sendErr := send(transferCtx, io.TeeReader(content, progress))
	if sendErr == nil {
		return len(layers), nil
	}

	// A checksum shows damage only at a layer's end, and the guest may fail on it before that.
	intact, verifyErr := box.Verify(ctx, kind, layers)
	if errors.Is(verifyErr, store.ErrDamaged) {
		return intact, verifyErr
	}
	return len(layers), sendErr
}

// intactLayers reads a snapshot from the bucket, and returns its layers below the first that is damaged.
func (e *Engine) intactLayers(
	ctx context.Context, box store.Box, kind store.Kind, snapshot checkpoint.Snapshot,
) (checkpoint.Snapshot, error) {
	for i, layer := range snapshot {
		var err error
		if layer.Install != "" {
			err = e.verifyInstallLayer(ctx, box, layer)
		} else {
			_, err = box.Verify(ctx, kind, checkpoint.Snapshot{layer})
		}
		if errors.Is(err, store.ErrDamaged) {
			return snapshot[:i], nil
		}
		if err != nil {
			return nil, err
		}
	}
	return snapshot, nil
}
