package service

import (
	"context"

	"github.com/respawn/respawn/internal/server/egress"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/tokens"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// This file applies a user's limits to its specs, so that it hears of a refusal at once. The engine enforces the same
// limits at each start and turn, whatever has become of the spec or the token by then.

// behindGateway gives a user's whole spec an egress, if it has none.
func behindGateway(ctx context.Context, spec sandbox.Spec) sandbox.Spec {
	if tokens.CallerOf(ctx).IsUser() && spec.Egress == nil {
		spec.Egress = &sandbox.Egress{}
	}
	return spec
}

// checkUserSpec refuses a create or a set that would leave a user's sandbox with what a user may not have.
func (s *Service) checkUserSpec(ctx context.Context, request wire.Request) error {
	if request.Change == nil {
		return nil
	}
	var settings records.Settings
	if request.Op == wire.Set && !request.Change.Replace {
		record, err := s.find(ctx, request.Sandbox)
		if err != nil {
			return err
		}
		settings = record.Wanted()
	}
	change := records.Settings{Spec: request.Change.Spec, Uploads: request.Change.Uploads}
	changed, err := settings.With(change, request.Change.Unset)
	if err != nil {
		return err
	}
	return egress.Check(changed.Spec, tokens.CallerOf(ctx).Token.Secrets)
}

// checkStillGranted fails for a user's sandbox whose token has gone, or no longer grants what it runs on.
func (s *Service) checkStillGranted(ctx context.Context, record records.Sandbox) error {
	if !record.Owner.Restricted {
		return nil
	}
	grants, err := s.Tokens.Grants(ctx, record.Owner.Name)
	if err != nil {
		return err
	}
	return egress.Check(record.Settings.Spec, grants)
}
