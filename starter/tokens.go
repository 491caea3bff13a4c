package starter

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/sandbox"
)

// CreateToken makes a named token, which is good on every worker. Its value cannot be had again. It needs an admin's
// token.
func (c *Client) CreateToken(ctx context.Context, spec sandbox.TokenSpec) (sandbox.NewToken, error) {
	if err := spec.Validate(); err != nil {
		return sandbox.NewToken{}, err
	}
	body, err := json.Marshal(spec)
	if err != nil {
		return sandbox.NewToken{}, err
	}
	return call[sandbox.NewToken](ctx, c, httpRequest{
		method: http.MethodPost,
		path:   "/tokens",
		header: http.Header{"Content-Type": {"application/json"}},
		body:   bytes.NewReader(body),
	})
}

// Tokens returns the named tokens by name, those that have expired too.
func (c *Client) Tokens(ctx context.Context) ([]sandbox.Token, error) {
	return get[[]sandbox.Token](ctx, c, "/tokens", nil)
}

// RemoveToken revokes a token. Within ten seconds no worker takes it, and its open streams have ended.
func (c *Client) RemoveToken(ctx context.Context, name string) error {
	if err := sandbox.ValidateTokenName(name); err != nil {
		return err
	}
	_, err := call[api.RevokedToken](ctx, c, httpRequest{method: http.MethodDelete, path: "/tokens/" + name})
	return err
}
