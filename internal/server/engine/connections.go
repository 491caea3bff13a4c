package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/gatewayapi"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// SaveConnections brings the bucket's record of a sandbox's connections up to date.
func (e *Engine) SaveConnections(ctx context.Context, sandboxID string) error {
	var err error
	for _, gateway := range e.Gateways.Connected() {
		err = errors.Join(err, e.saveConnectionsOf(ctx, gateway, sandboxID))
	}
	return err
}

// trySaveConnections is for a container that is about to stop, perhaps with its worker.
func (e *Engine) trySaveConnections(ctx context.Context, record records.Sandbox) {
	if !isBehindGateway(record) {
		return
	}
	if err := e.SaveConnections(ctx, record.ID); err != nil && ctx.Err() == nil {
		e.Log.Warn("cannot store the record of connections", "sandbox", record.Name, "error", err)
	}
}

func (e *Engine) saveConnectionsOf(ctx context.Context, gateway *guestapi.Client, sandboxID string) error {
	unlock, err := e.lock(ctx, sandboxID+" connections")
	if err != nil {
		return err
	}
	defer unlock()
	connections, err := runtimes.ReadGateway[[]sandbox.Connection](ctx, gateway, gatewayapi.Connections, sandboxID)
	if len(connections) == 0 {
		return err
	}
	box := e.Store.Box(sandboxID)
	if record, err := box.Record(ctx); record == nil {
		return err // Nothing is to be left of a sandbox that has been removed.
	}
	return box.AddConnections(ctx, connections)
}

// lastRefusal returns the last host that the gateway refused a sandbox during something that has just ended, or "".
func (e *Engine) lastRefusal(ctx context.Context, record records.Sandbox, elapsed time.Duration) string {
	if !isBehindGateway(record) {
		return ""
	}
	const slack = 2 * time.Second // The times on record may be by another machine's clock.
	started := time.Now().Add(-elapsed - slack)
	e.trySaveConnections(ctx, record)
	connections, _ := e.Store.Box(record.ID).Connections(ctx) // Without them, a failure is told as it is.
	for _, connection := range slices.Backward(connections) {
		if !connection.Allowed && connection.Time.After(started) {
			return connection.Host
		}
	}
	return ""
}

// noteRefusal adds to a script's failure the last host that was refused, since many programs show only a 403.
func (e *Engine) noteRefusal(ctx context.Context, record records.Sandbox, result *guestapi.SetupResult) {
	if result.Failure == "" {
		return
	}
	if host := e.lastRefusal(ctx, record, result.Elapsed); host != "" {
		result.Failure += fmt.Sprintf(", and the gateway refused it %s (respawn egress %s says how to allow that)",
			host, record.Name)
	}
}

// explainRefusedClone corrects the advice in git's error, which is to run "respawn set --allow". A create that fails
// leaves no sandbox to set.
func (e *Engine) explainRefusedClone(ctx context.Context, record records.Sandbox, began time.Time, err error) error {
	isCreating := record.Current.Generation == 1
	if !isCreating || sandbox.CodeOf(err) == "" || e.lastRefusal(ctx, record, time.Since(began)) == "" {
		return err
	}
	return fmt.Errorf("%w\nIn the place of that set, give create the same --allow", err)
}
