package tokens

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

func hashOf(value string) string {
	sum := sha256.Sum256([]byte(value))
	return hex.EncodeToString(sum[:])
}

// Issue returns the record and the value of a new token, for a spec that is valid.
func Issue(spec sandbox.TokenSpec, by records.Owner, now time.Time) (records.Token, string) {
	token := sandbox.Token{
		Name:         spec.Name,
		Role:         cmp.Or(spec.Role, sandbox.RoleUser),
		MaxSandboxes: spec.MaxSandboxes,
		CreatedAt:    now.UTC(),
		CreatedBy:    by.String(),
	}
	if token.Role == sandbox.RoleUser && !spec.NoAgentKeys {
		token.Secrets = agents.KeyGrants()
	}
	token.Secrets = token.Secrets.With(spec.Secrets)
	if spec.Expires > 0 {
		token.ExpiresAt = token.CreatedAt.Add(time.Duration(spec.Expires))
	}
	value := sandbox.TokenPrefix + strings.ToLower(rand.Text())
	return records.Token{Token: token, Hash: hashOf(value)}, value
}
