package store

import (
	"context"

	"github.com/respawn/respawn/internal/checkpoint"
)

// SessionOpener returns a function that reads session blobs. Their layers are plain, so none is read twice.
func (b Box) SessionOpener(ctx context.Context) checkpoint.Opener {
	return func(snapshot checkpoint.Snapshot) (*checkpoint.Reader, func(), error) {
		ctx, release := context.WithCancel(ctx)
		return b.newReader(ctx, release, snapshot, b.OpenLayers(ctx, Sessions, snapshot))
	}
}
