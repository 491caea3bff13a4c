package httpapi

import (
	"context"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/httpapi/route"
	"github.com/respawn/respawn/sandbox"
)

func (s *Server) addTokens() {
	route.JSON(s.router, "POST /tokens", "Make a named token, whose value is shown this once", s.createToken)
	route.JSON(s.router, "GET /tokens", "List the named tokens", s.listTokens)
	route.JSON(s.router, "DELETE /tokens/{token}", "Revoke a token", s.removeToken)
}

type createTokenInput struct{ Body sandbox.TokenSpec }

func (s *Server) createToken(ctx context.Context, in *createTokenInput) (sandbox.NewToken, error) {
	return s.Service.CreateToken(ctx, in.Body)
}

func (s *Server) listTokens(ctx context.Context, _ *struct{}) ([]sandbox.Token, error) {
	return s.Service.ListTokens(ctx)
}

type removeTokenInput struct {
	Name string `path:"token" doc:"The token's name"`
}

func (s *Server) removeToken(ctx context.Context, in *removeTokenInput) (api.RevokedToken, error) {
	return api.RevokedToken{Name: in.Name}, s.Service.RemoveToken(ctx, in.Name)
}
