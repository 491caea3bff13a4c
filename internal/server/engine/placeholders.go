package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/egress"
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
	credentials, err := e.credentialsBehindGateway(ctx, record, spec.Agent)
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

// credentialsBehindGateway returns what an agent is to log in with. It looks up no credential that the plan withholds.
func (e *Engine) credentialsBehindGateway(
	ctx context.Context, record records.Sandbox, agent sandbox.Agent,
) (map[string]string, error) {
	plan, err := e.planEgress(ctx, record, agent)
	if err != nil {
		return nil, err
	}
	identity, err := e.identityOf(ctx, record)
	if err != nil {
		return nil, err
	}
	given := map[string]string{}
	for _, name := range agents.Credentials(agent) {
		isOutside := len(plan.Outside[name]) > 0 && !agents.IsLoginFile(agent, name)
		if !isOutside && !slices.Contains(plan.Inside, name) {
			continue
		}
		value, err := e.Secrets.Find(ctx, secretsSubject(record), name)
		switch {
		case err != nil:
			return nil, err
		case value != "" && isOutside:
			given[name] = identity.Placeholder(name)
		case value != "":
			given[name] = value
		}
	}
	return given, nil
}

// gatewayNotices tells the user of each secret that does not stay outside, and of an agent that has no login.
func (e *Engine) gatewayNotices(ctx context.Context, record records.Sandbox) ([]string, error) {
	spec := record.Settings.Spec
	plan, err := e.planEgress(ctx, record)
	if err != nil {
		return nil, err
	}
	given, err := e.credentialsBehindGateway(ctx, record, spec.Agent)
	if err != nil {
		return nil, err
	}
	var notices []string
	inside := plan.Inside
	if key := agents.ProviderOf(spec.Agent).Key; spec.Env[key] != "" && given[key] == "" {
		inside = append(slices.Clip(inside), key)
	} else if key != "" && len(given) == 0 {
		notices = append(notices, fmt.Sprintf("%s has no login: %s", spec.Agent, e.whyNoLogin(ctx, record, plan)))
	}
	if len(inside) > 0 {
		notices = append(notices, fmt.Sprintf("the agent can read %s; a secret that is sent in a header can stay outside, "+
			"with --inject NAME=HOST", strings.Join(inside, ", ")))
	}
	return notices, nil
}

// whyNoLogin does not tell a user which secrets the worker has, or where.
func (e *Engine) whyNoLogin(ctx context.Context, record records.Sandbox, plan egress.Plan) string {
	agent := record.Settings.Spec.Agent
	key := agents.ProviderOf(agent).Key
	if record.Owner.Restricted {
		return cmp.Or(plan.Withheld[key], "the worker has no "+key)
	}
	for _, name := range agents.Credentials(agent) {
		// One that cannot be looked up is as good as not set.
		if value, _ := e.Secrets.Find(ctx, secretsSubject(record), name); value != "" {
			return fmt.Sprintf("%s is not used behind the gateway, as %s", name, plan.Withheld[name])
		}
	}
	return fmt.Sprintf("add %s to %s", key, e.Secrets.File)
}
