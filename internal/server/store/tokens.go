package store

import (
	"context"
	"slices"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

const tokensPrefix = "tokens/"

func tokenPrefix(name string) string { return tokensPrefix + hashed(name) + "/" }

// tokenKey is another for each token, so what has been read under a key stays true.
func tokenKey(token records.Token) string { return tokenPrefix(token.Name) + hashed(token.Hash) }

// AddToken stores a token, unless its name is taken.
func (s *Store) AddToken(ctx context.Context, token records.Token) error {
	if err := s.checkTokenNameIsFree(ctx, token); err != nil {
		return err
	}
	if err := writeJSON(ctx, s, tokenKey(token), token); err != nil {
		return err
	}
	// A bucket has no locks. Of two that are written at once, at least one sees the other here, and withdraws.
	err := s.checkTokenNameIsFree(ctx, token)
	if err != nil {
		// If this fails, a token stays whose value nobody has, and which can be removed by its name.
		_ = s.remove(context.WithoutCancel(ctx), tokenKey(token))
	}
	return err
}

func (s *Store) checkTokenNameIsFree(ctx context.Context, token records.Token) error {
	namesakes, err := s.list(ctx, tokenPrefix(token.Name))
	if slices.ContainsFunc(namesakes, func(o object) bool { return o.key != tokenKey(token) }) {
		return sandbox.CodeConflict.Errorf("token %q exists; choose another name, or: respawn token rm %[1]s", token.Name)
	}
	return err
}

// RemoveToken removes the token of a name, even if its record is damaged.
func (s *Store) RemoveToken(ctx context.Context, name string) error {
	found, err := s.listTokens(ctx, tokenPrefix(name))
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return sandbox.CodeNotFound.Errorf("there is no token %q; see: respawn token ls", name)
	}
	return s.eraseWhere(ctx, tokenPrefix(name), func(object) bool { return true })
}

// Tokens returns every token. It does not read again those that the caller knows from an earlier call. One whose
// record cannot be understood is left out, so it opens nothing and locks no other out.
func (s *Store) Tokens(ctx context.Context, known []records.Token) ([]records.Token, error) {
	byKey := map[string]records.Token{}
	for _, token := range known {
		byKey[tokenKey(token)] = token
	}
	return s.readTokens(ctx, tokensPrefix, byKey)
}

// Token returns the token of a name, or nil if there is none.
func (s *Store) Token(ctx context.Context, name string) (*records.Token, error) {
	found, err := s.readTokens(ctx, tokenPrefix(name), nil)
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

func (s *Store) readTokens(
	ctx context.Context, prefix string, known map[string]records.Token,
) ([]records.Token, error) {
	objects, err := s.listTokens(ctx, prefix)
	if err != nil {
		return nil, err
	}
	all, err := mapInParallel(objects, func(o object) (records.Token, error) {
		if token, isKnown := known[o.key]; isKnown {
			return token, nil
		}
		token, err := readJSON[records.Token](ctx, s, o.key)
		if sandbox.CodeOf(err) != "" { // The fault is this record's own, or it has just been removed.
			return records.Token{}, nil
		}
		return token, err
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(all, func(token records.Token) bool { return token.Hash == "" }), nil
}

// listTokens does not take a folder that has gone for one with no tokens.
func (s *Store) listTokens(ctx context.Context, prefix string) ([]object, error) {
	objects, err := s.list(ctx, prefix)
	if err == nil && len(objects) == 0 {
		err = s.Ping(ctx)
	}
	return objects, err
}
