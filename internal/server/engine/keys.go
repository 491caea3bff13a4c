package engine

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
)

// DeriveKey returns 32 bytes that are the same on every worker, so that no key has to be stored. It takes both the
// workers' token and the bucket's salt. So the bucket alone gives no key, and a key that a sandbox is shown cannot be
// used to check guesses at the token.
func (e *Engine) DeriveKey(ctx context.Context, purpose string) ([]byte, error) {
	salt, err := e.Store.Salt(ctx)
	if err != nil {
		return nil, err
	}
	return hkdf.Key(sha256.New, []byte(e.Token), []byte(salt), purpose, sha256.Size)
}
