package records

import "github.com/respawn/respawn/sandbox"

// Token is the record of a named token. It is never changed.
type Token struct {
	sandbox.Token
	// Hash is the SHA-256 of the token's value, in hex. The value is random and long, so the hash needs no salt.
	Hash string `json:"hash"`
}
