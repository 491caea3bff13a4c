package secrets

import (
	"context"
	"maps"
	"slices"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/sandbox"
)

// GrantedValues returns the values to mask in a user's text, which are those of the secrets that it was granted. To
// look up any other would let the user test a guess at it, by seeing whether that comes back masked.
func (r Resolver) GrantedValues(ctx context.Context, subject Subject, grants sandbox.Grants) ([]string, error) {
	names := slices.Collect(maps.Keys(grants))
	values, err := r.lookUpAll(ctx, subject, names)
	credentials := slices.DeleteFunc(names, func(name string) bool { return !agents.IsCredential(name) })
	return append(values, workerVariables(credentials)...), err
}
