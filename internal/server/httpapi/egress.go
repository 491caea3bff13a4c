package httpapi

import (
	"context"

	"github.com/respawn/respawn/internal/server/httpapi/route"
	"github.com/respawn/respawn/sandbox"
)

func (s *Server) addEgress() {
	route.JSON(s.router, "GET "+sandboxRoute+"/egress", "Where a sandbox connected, and what was refused", s.egress)
}

type egressInput struct {
	SandboxPath
	// Local is set by a worker that asks another, so that two with wrong addresses do not ask each other without end.
	Local bool `query:"local" hidden:"true"`
}

func (s *Server) egress(ctx context.Context, in *egressInput) ([]sandbox.Connection, error) {
	if in.Local {
		return s.Service.LocalOnly().Egress(ctx, in.Sandbox)
	}
	return s.Service.Egress(ctx, in.Sandbox)
}
