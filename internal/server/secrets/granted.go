package secrets

import (
	"context"
	"slices"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/sandbox"
)

// GrantedValues returns the values to mask in a user's text, which are those that it may read anyway. To mask any other
// would let it test guesses: whole ones by what comes back masked, and prefixes by when.
func (r Resolver) GrantedValues(ctx context.Context, subject Subject, grants sandbox.Grants) ([]string, error) {
	var names []string
	for name, hosts := range grants {
		if len(hosts) == 0 {
			names = append(names, name)
		}
	}
	values, err := r.lookUpAll(ctx, subject, names)
	credentials := slices.DeleteFunc(names, func(name string) bool { return !agents.IsCredential(name) })
	return append(values, workerVariables(credentials)...), err
}
