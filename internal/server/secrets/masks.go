package secrets

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/transcript/mask"
	"github.com/respawn/respawn/sandbox"
)

// Masks returns a set with every secret that the sandbox gets when it runs an agent, as far as they can be found.
func (r Resolver) Masks(ctx context.Context, subject Subject, agent sandbox.Agent) (mask.Set, error) {
	values, err := r.Values(ctx, subject)
	if err != nil {
		return mask.Set{}, err
	}
	logins, err := r.OtherCredentials(ctx, subject, agent.Name)
	return mask.Set{}.With(slices.Concat(values, logins)...), err
}

// Values returns the values to mask for a spec: its secrets, its git token and its agent's credentials.
func (r Resolver) Values(ctx context.Context, subject Subject) ([]string, error) {
	spec := subject.Spec
	credentials := agents.Credentials(spec.Agent)
	names := slices.Concat(credentials, spec.Secrets, []string{spec.Git.TokenSecret})
	if spec.Egress != nil {
		names = slices.AppendSeq(names, maps.Keys(spec.Egress.Inject))
	}
	values, err := r.lookUpAll(ctx, subject, names)
	return append(values, workerVariables(credentials)...), err
}

// OtherCredentials returns the credentials of those of the agents that are not the spec's own. With an
// error, it returns those that it found.
func (r Resolver) OtherCredentials(
	ctx context.Context, subject Subject, others ...sandbox.AgentName,
) ([]string, error) {
	var credentials []string
	for _, name := range others {
		if name != subject.Spec.Agent.Name {
			credentials = append(credentials, agents.Credentials(sandbox.Agent{Name: name})...)
		}
	}
	values, err := r.lookUpAll(ctx, subject, credentials)
	return append(values, workerVariables(credentials)...), err
}

// AllValues returns the value of every secret that the worker can list, for text whose spec is not
// known. A secret command has no list.
func (r Resolver) AllValues() []string {
	if r.Command != "" {
		return nil
	}
	var values []string
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, variablePrefix) && name != commandVariable {
			values = append(values, value)
		}
	}
	entries, _ := r.readFile() // A file that cannot be read offers nothing, and fails whoever names a secret in it.
	for _, entry := range entries {
		values = append(values, entry.Value)
	}
	return values
}

// workerVariables returns the values of the worker's own variables that have the names of agents'
// credentials. To mask any other variable of the worker's would confirm a guess at its value.
func workerVariables(credentials []string) []string {
	var values []string
	for _, name := range credentials {
		values = append(values, os.Getenv(name))
	}
	return values
}

// parallelLookUps is how many runs of the secret command one call has under way.
const parallelLookUps = 8

// lookUpAll returns a value for each distinct name, with "" for one that is not set or cannot be read.
func (r Resolver) lookUpAll(ctx context.Context, subject Subject, names []string) ([]string, error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	values := make([]string, len(names))
	var group errgroup.Group
	group.SetLimit(parallelLookUps)
	for i, name := range names {
		group.Go(func() (err error) {
			values[i], err = r.lookUp(ctx, subject, name)
			return err
		})
	}
	err := group.Wait()
	return values, err
}
