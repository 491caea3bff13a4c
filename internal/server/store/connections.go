package store

import (
	"context"
	"errors"
	"slices"

	"github.com/respawn/respawn/internal/gatewayapi"
	"github.com/respawn/respawn/sandbox"
)

// connectionRecord is what a sandbox has asked its gateways for.
type connectionRecord struct {
	Connections []sandbox.Connection `json:"connections"`
}

func (b Box) connectionsKey() string { return b.root() + "connections.json" }

// Connections returns the sandbox's record of connections, oldest first.
func (b Box) Connections(ctx context.Context) ([]sandbox.Connection, error) {
	record, err := readJSON[connectionRecord](ctx, b.store, b.connectionsKey())
	if errors.Is(err, errMissing) {
		return nil, nil
	}
	return record.Connections, err
}

// AddConnections adds those that the record lacks, and keeps it within its bounds. A record that is damaged starts
// anew.
func (b Box) AddConnections(ctx context.Context, connections []sandbox.Connection) error {
	stored, err := b.Connections(ctx)
	if err != nil && !errors.Is(err, ErrDamaged) {
		return err
	}
	merged := gatewayapi.MergeRecords(stored, connections)
	if slices.Equal(merged, stored) {
		return nil
	}
	return writeJSON(ctx, b.store, b.connectionsKey(), connectionRecord{Connections: merged})
}
