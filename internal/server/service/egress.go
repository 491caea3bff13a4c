package service

import (
	"context"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/fleet"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// saveConnectionsTimeout is how long a reader waits for the connections of the last few seconds.
const saveConnectionsTimeout = 3 * time.Second

// Egress returns the connections that a sandbox asked the gateway for, oldest first. It wakes no sandbox.
func (s *Service) Egress(ctx context.Context, name string) ([]sandbox.Connection, error) {
	record, err := s.find(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := s.saveConnections(ctx, record); err != nil {
		s.Log.Debug("the record of connections may lack the newest", "sandbox", record.Name, "error", err)
	}
	connections, err := s.Store.Box(record.ID).Connections(ctx)
	return append([]sandbox.Connection{}, connections...), err
}

// saveConnections has the sandbox's host bring the bucket up to date. Another host does so when it is asked for the
// record. The request is not passed on to it, since the bucket must answer even if that host does not.
func (s *Service) saveConnections(ctx context.Context, record records.Sandbox) error {
	host := gatewayHostOf(record)
	if host == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, saveConnectionsTimeout)
	defer cancel()
	if host == s.Engine.Host {
		return s.Engine.SaveConnections(ctx, record.ID)
	}
	if s.localOnly {
		return nil
	}
	peer := s.Fleet.PeerURL(ctx, host)
	if peer == nil {
		return nil
	}
	_, err := fleet.GetFromPeer[[]sandbox.Connection](ctx, s.Fleet, peer, api.SandboxPath(record.ID)+"/egress?local=true")
	return err
}

// gatewayHostOf returns the host whose gateway a sandbox may be using now, or "" if the bucket has all of its record.
func gatewayHostOf(record records.Sandbox) string {
	switch {
	case record.Settings.Spec.Egress == nil && record.Wanted().Spec.Egress == nil:
		return ""
	case record.Intent != nil && record.Intent.Making.Host != "":
		return record.Intent.Making.Host
	case mayHaveGuest(record):
		return record.Current.Host
	}
	return ""
}
