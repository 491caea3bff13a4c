package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// A sandbox behind the gateway gets secrets through this file alone. It has a value only where its plan says Inside.

// configBehindGateway is [Engine.GuestConfig] for such a sandbox. It fails for a secret that the spec names and that is
// not set, wherever that is to go.
func (e *Engine) configBehindGateway(ctx context.Context, record records.Sandbox) (guestapi.Config, error) {
	spec := record.Settings.Spec
	subject := secretsSubject(record)
	plan, err := e.planEgress(ctx, record)
	if err != nil {
		return guestapi.Config{}, err
	}
	identity, err := e.identityOf(ctx, record)
	if err != nil {
		return guestapi.Config{}, err
	}
	credentials, _, err := e.credentialsBehindGateway(ctx, record, spec.Agent)
	if err != nil {
		return guestapi.Config{}, err
	}
	config := guestapi.Config{Env: spec.Env, Git: spec.Git, Repo: spec.Repo}
	config.Secrets = agents.LaunchFor(spec.Agent, "", nil, credentials).Secrets

	for _, name := range plan.Inside {
		if agents.IsLoginFile(spec.Agent, name) {
			continue // The agent gets it as a file.
		}
		if config.Secrets[name], err = e.Secrets.Require(ctx, subject, name); err != nil {
			return guestapi.Config{}, err
		}
	}
	for name := range spec.Egress.Inject {
		if _, err := e.Secrets.Require(ctx, subject, name); err != nil {
			return guestapi.Config{}, err
		}
		config.Secrets[name] = identity.Placeholder(name)
	}
	token, err := e.Secrets.GitToken(ctx, subject)
	if token != "" {
		config.GitToken = identity.Placeholder(spec.Git.TokenSecret)
	}
	return config, err
}

// credentialsBehindGateway returns what an agent is to log in with, and why each of its other credentials that is set
// was withheld.
func (e *Engine) credentialsBehindGateway(
	ctx context.Context, record records.Sandbox, agent sandbox.Agent,
) (given map[string]string, withheld []string, err error) {
	plan, err := e.planEgress(ctx, record, agent)
	if err != nil {
		return nil, nil, err
	}
	identity, err := e.identityOf(ctx, record)
	if err != nil {
		return nil, nil, err
	}
	values, err := e.Secrets.Credentials(ctx, secretsSubject(record), agent)
	if err != nil {
		return nil, nil, err
	}
	given = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch {
		case len(plan.Outside[name]) > 0 && !agents.IsLoginFile(agent, name):
			given[name] = identity.Placeholder(name)
		case slices.Contains(plan.Inside, name):
			given[name] = values[name]
		default:
			withheld = append(withheld, fmt.Sprintf("%s is not used, as %s", name, plan.Withheld[name]))
		}
	}
	return given, withheld, nil
}

// gatewayNotices tells the user of each secret that does not stay outside, and of a login that cannot work.
func (e *Engine) gatewayNotices(ctx context.Context, record records.Sandbox) ([]string, error) {
	spec := record.Settings.Spec
	plan, err := e.planEgress(ctx, record)
	if err != nil {
		return nil, err
	}
	given, withheld, err := e.credentialsBehindGateway(ctx, record, spec.Agent)
	if err != nil {
		return nil, err
	}
	var notices []string
	inside := plan.Inside
	if key := agents.ProviderOf(spec.Agent).Key; spec.Env[key] != "" && given[key] == "" {
		inside = append(slices.Clip(inside), key)
	} else if len(given) == 0 && len(withheld) > 0 {
		notices = append(notices,
			fmt.Sprintf("%s has no login behind the gateway: %s", spec.Agent, strings.Join(withheld, "; ")))
	}
	if len(inside) > 0 {
		notices = append(notices, fmt.Sprintf("the agent can read %s; a secret that is sent in a header can stay outside, "+
			"with --inject NAME=HOST", strings.Join(inside, ", ")))
	}
	return notices, nil
}
