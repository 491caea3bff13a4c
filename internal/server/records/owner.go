package records

import (
	"cmp"

	"github.com/respawn/respawn/sandbox"
)

// Owner is the token that a sandbox belongs to, or that a request came with.
// The zero value is the workers' own token.
type Owner struct {
	Name string `json:"name,omitempty"`
	// Restricted says that the token's role was user when it made the sandbox. Such a sandbox is always behind the
	// gateway, and has only the secrets that the token of this name is granted.
	Restricted bool `json:"restricted,omitempty"`
}

// String returns the token's name.
func (o Owner) String() string { return cmp.Or(o.Name, sandbox.AdminName) }

// MayUse reports whether the token may see what belongs to an owner. The role counts as well as the name, so a user
// does not get the sandboxes that an admin of the same name once made, which have no limits.
func (o Owner) MayUse(owner Owner) bool { return !o.Restricted || o == owner }

// ErrNoSandbox is the error for a sandbox that does not exist, or is another's.
func ErrNoSandbox(name string) error {
	return sandbox.CodeNotFound.Errorf("there is no sandbox %q; see: respawn ls", name)
}

// ErrNameTaken is the error for a new sandbox whose name another has.
func ErrNameTaken(name string) error {
	return sandbox.CodeConflict.Errorf("the name %q is taken by someone else's sandbox; choose another", name)
}
