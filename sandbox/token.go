package sandbox

import (
	"maps"
	"slices"
	"time"
)

// AdminName stands for the workers' own token wherever a token is named. No other token can have it.
const AdminName = "admin"

// TokenPrefix starts the value of each named token, so that people and scanners know one when they see it.
const TokenPrefix = "respawn_token_"

// Role says what the holder of a token may do.
type Role string

// The roles of a token.
const (
	RoleAdmin  Role = "admin"  // everything that the API offers
	RoleUser   Role = "user"   // everything, with the token's own sandboxes alone
	RoleViewer Role = "viewer" // reading every sandbox
)

// TokenSpec asks for a named token. Only one with [RoleUser] can have Secrets, NoAgentKeys or MaxSandboxes.
type TokenSpec struct {
	Name string `json:"name"`
	Role Role   `json:"role,omitempty" doc:"admin, user or viewer; by default user"`
	// Secrets are granted along with each agent's API key that they do not name, which goes to its provider alone.
	Secrets     Grants `json:"secrets,omitempty" doc:"By a secret's name, the only hosts that get it; [] for no limit"`
	NoAgentKeys bool   `json:"no_agent_keys,omitempty" doc:"Grant no agent's API key that secrets does not name"`
	// MaxSandboxes is 0 for no limit.
	MaxSandboxes int      `json:"max_sandboxes,omitempty"`
	Expires      Duration `json:"expires,omitzero" doc:"How long it is good for, such as 720h; by default for ever"`
}

// Token describes a named token.
type Token struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Secrets has all that the token's sandboxes are granted.
	Secrets Grants `json:"secrets,omitempty"`
	// MaxSandboxes is 0 for no limit.
	MaxSandboxes int       `json:"max_sandboxes,omitempty"`
	CreatedAt    time.Time `json:"created_at"`
	// CreatedBy is the name of the token that made it.
	CreatedBy string `json:"created_by"`
	// ExpiresAt is zero for a token that does not expire.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// IsExpired reports whether the token's time is over.
func (t Token) IsExpired(now time.Time) bool {
	return !t.ExpiresAt.IsZero() && !now.Before(t.ExpiresAt)
}

// NewToken is a token that has just been made.
type NewToken struct {
	Token
	// Value is what its holder sends. It is not stored, so it cannot be shown again.
	Value string `json:"token"`
}

// ValidateTokenName checks the name of a token that is to be made or removed.
func ValidateTokenName(name string) error {
	if name == AdminName {
		return CodeInvalid.Errorf("%q stands for the workers' own token, which is set with their RESPAWN_TOKEN", name)
	}
	return ValidateName(name)
}

// Validate returns an error with [CodeInvalid] for a token that cannot be made.
func (s TokenSpec) Validate() error {
	if err := ValidateTokenName(s.Name); err != nil {
		return err
	}
	switch {
	case s.MaxSandboxes < 0:
		return CodeInvalid.Errorf("the limit on sandboxes is a number above 0, or 0 for none")
	case s.Expires < 0 && s.Expires != Never:
		return CodeInvalid.Errorf("a token expires after a time above 0, or never")
	}
	switch s.Role {
	case "", RoleUser:
		return s.Secrets.validate()
	case RoleAdmin, RoleViewer:
		if len(s.Secrets) > 0 || s.NoAgentKeys || s.MaxSandboxes > 0 {
			return CodeInvalid.Errorf("secrets and a limit on sandboxes are for the role user, and not for %s", s.Role)
		}
		return nil
	default:
		return CodeInvalid.Errorf("%.40q is not a role: use admin, user or viewer", s.Role)
	}
}

func (g Grants) validate() error {
	count := len(g)
	for _, name := range slices.Sorted(maps.Keys(g)) {
		if !variablePattern.MatchString(name) {
			// The error does not quote the text, which may be a secret's value typed in place of its name.
			return CodeInvalid.Errorf("a token is granted names such as API_TOKEN, never values: the worker holds the values")
		}
		hosts, err := ParseHostRules(g[name])
		if err != nil {
			return CodeInvalid.Errorf("the hosts of %s: %v", name, err)
		}
		if slices.ContainsFunc(hosts, HostRule.IsForEveryHost) {
			return CodeInvalid.Errorf("the hosts of %s: name each one, or none to let the secret go anywhere", name)
		}
		count += len(hosts)
	}
	if count > MaxHostRules {
		return CodeInvalid.Errorf("the token names %d secrets and hosts, over the limit of %d", count, MaxHostRules)
	}
	return nil
}

// With returns the grants with others, which take the place of those of the same name. Each host is in its one form.
func (g Grants) With(others Grants) Grants {
	all := Grants{}
	maps.Copy(all, g)
	for name, hosts := range others {
		// The list is not nil, so that JSON has an empty list and not null.
		all[name] = append([]string{}, canonicalRules(hosts)...)
	}
	return all
}
