package service

import (
	"slices"

	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// applyRequiredGateway is the worker's --require-gateway. It gives the gateway to a whole spec that has none and to
// each sandbox that a request forks, and refuses a change that takes it off.
func (s *Service) applyRequiredGateway(request *wire.Request) error {
	if !s.Engine.RequireGateway {
		return nil
	}
	if request.Op == wire.Fork || request.Op == wire.Try || request.Op == wire.Bisect {
		request.Change = &wire.Change{Spec: sandbox.Spec{Egress: &sandbox.Egress{}}}
	}
	change := request.Change
	if change == nil || change.Spec.Egress != nil {
		return nil
	}
	if slices.Contains(change.Unset, "egress") {
		return sandbox.CodeConflict.Errorf("the gateway cannot be turned off, since the worker runs with " +
			"--require-gateway; to open it to every public host, use: --allow '*'")
	}
	if request.Op == wire.Create || request.Op == wire.Run || change.Replace {
		change.Spec.Egress = &sandbox.Egress{}
	}
	return nil
}
