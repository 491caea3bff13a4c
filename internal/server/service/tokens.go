package service

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/tokens"
	"github.com/respawn/respawn/sandbox"
)

// CreateToken makes a named token, which is good on every worker at once.
func (s *Service) CreateToken(ctx context.Context, spec sandbox.TokenSpec) (sandbox.NewToken, error) {
	if err := spec.Validate(); err != nil {
		return sandbox.NewToken{}, err
	}
	if err := s.Fleet.RequireFeature(ctx, records.FeatureTokens); err != nil {
		return sandbox.NewToken{}, err
	}
	record, value := tokens.Issue(spec, tokens.CallerOf(ctx).Owner(), time.Now())
	if err := s.Store.AddToken(ctx, record); err != nil {
		return sandbox.NewToken{}, err
	}
	s.Log.Info("token created", "name", record.Name, "role", record.Role, "by", record.CreatedBy)
	return sandbox.NewToken{Token: record.Token, Value: value}, nil
}

// ListTokens returns the named tokens by name, those that have expired too.
func (s *Service) ListTokens(ctx context.Context) ([]sandbox.Token, error) {
	stored, err := s.Store.Tokens(ctx, nil)
	all := []sandbox.Token{}
	for _, record := range stored {
		all = append(all, record.Token)
	}
	slices.SortFunc(all, func(a, b sandbox.Token) int { return strings.Compare(a.Name, b.Name) })
	return all, err
}

// RemoveToken revokes a token. Its sandboxes stay, and a later token of the same name and role has them.
func (s *Service) RemoveToken(ctx context.Context, name string) error {
	if err := sandbox.ValidateTokenName(name); err != nil {
		return err
	}
	if err := s.Store.RemoveToken(ctx, name); err != nil {
		return err
	}
	s.Tokens.Forget()
	s.Log.Info("token revoked", "name", name, "by", tokens.CallerOf(ctx).Owner().String())
	return nil
}
