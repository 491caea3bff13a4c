// Package tokens makes named tokens, and tells who holds one. It is part of the server.
//
// What a role may call is in httpapi's table of rules. Which sandboxes a user reaches is decided by
// [records.Owner.MayUse], in the service and again in each workflow.
package tokens

import (
	"context"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// Caller is the holder of a token that is good. The zero value has the workers' own token, or is respawn itself.
type Caller struct {
	// Token is zero for the workers' own.
	Token sandbox.Token
	// Value is what the caller sent. A request that is passed on to another host carries it.
	Value string
}

// IsNamed reports whether the caller's token is any but the workers' own.
func (c Caller) IsNamed() bool { return c.Token.Name != "" }

// Role returns the role of the caller's token.
func (c Caller) Role() sandbox.Role {
	if !c.IsNamed() {
		return sandbox.RoleAdmin
	}
	return c.Token.Role
}

// IsAdmin reports whether the caller may do everything.
func (c Caller) IsAdmin() bool { return c.Role() == sandbox.RoleAdmin }

// IsUser reports whether the caller reaches its own sandboxes alone.
func (c Caller) IsUser() bool { return c.Role() == sandbox.RoleUser }

// IsViewer reports whether the caller may only read.
func (c Caller) IsViewer() bool { return c.Role() == sandbox.RoleViewer }

// Owner returns the caller as records and requests name it.
func (c Caller) Owner() records.Owner {
	return records.Owner{Name: c.Token.Name, Restricted: c.IsUser()}
}

type callerKey struct{}

// WithCaller returns a context for the work that a caller has asked for.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerOf returns who has asked for the work of a context.
func CallerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}
