package devserver

import (
	"crypto/subtle"
	"errors"

	"go.temporal.io/server/common/authorization"
)

// tokenClaims gives every right to respawn's token, and the right to read to the UI's.
type tokenClaims struct{ admin, reader string }

// GetClaims implements [authorization.ClaimMapper].
func (t tokenClaims) GetClaims(info *authorization.AuthInfo) (*authorization.Claims, error) {
	switch {
	case hasToken(info, t.admin):
		return &authorization.Claims{System: authorization.RoleAdmin}, nil
	case hasToken(info, t.reader):
		return &authorization.Claims{System: authorization.RoleReader}, nil
	}
	return nil, errors.New("wrong token")
}

func hasToken(info *authorization.AuthInfo, token string) bool {
	return subtle.ConstantTimeCompare([]byte(info.AuthToken), []byte("Bearer "+token)) == 1
}
