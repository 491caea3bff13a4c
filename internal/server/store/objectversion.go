package store

import (
	"context"

	"gocloud.dev/blob"

	"github.com/respawn/respawn/internal/checkpoint"
)

// ObjectVersion is the same for as long as an object is not written to. That of a missing one is zero.
type ObjectVersion struct{ size, modified int64 }

// LayerVersion describes a layer of the workspace without reading it.
func (b Box) LayerVersion(ctx context.Context, layer checkpoint.Layer) (ObjectVersion, error) {
	attributes, err := request(ctx, b.store.stallLimit, func(ctx context.Context) (*blob.Attributes, error) {
		return b.store.bucket.Attributes(ctx, b.layerKey(Workspace, layer))
	})
	if isNotFound(err) {
		return ObjectVersion{}, nil
	}
	if err != nil {
		return ObjectVersion{}, cannotRead(err)
	}
	return ObjectVersion{size: attributes.Size, modified: attributes.ModTime.UnixNano()}, nil
}
