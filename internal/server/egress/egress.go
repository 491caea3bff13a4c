// Package egress works out what a sandbox behind the gateway may reach, and where each of its secrets may go. It goes
// by the spec and the owner's grants, and never by anything inside the sandbox. It is part of the server, and does no
// I/O.
package egress

import (
	"cmp"
	"maps"
	"net/url"
	"slices"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/sandbox"
)

// Plan names secrets, and has none of their values.
type Plan struct {
	// Allow has every host that the sandbox may ask for. A rule for every host comes last, so that the record shows
	// which connections needed it.
	Allow []sandbox.HostRule
	// Private has the private addresses at which those hosts may be.
	Private []sandbox.HostRule
	// Outside has the hosts of each secret that the sandbox gets a placeholder for. It has every credential that an agent
	// could log in with, of which only some are set.
	Outside map[string][]sandbox.HostRule
	// Inside has the secrets that the sandbox gets as they are.
	Inside []string
	// Withheld says, by the name of an agent's credential, why the sandbox gets nothing for it.
	Withheld map[string]string
	// Grants are those that a user's plan rests on.
	Grants sandbox.Grants
}

// ForAdmin returns the plan for a valid spec with egress, whose conversations may run other agents than its own.
func ForAdmin(spec sandbox.Spec, others ...sandbox.Agent) (Plan, error) {
	plan, err := newPlan(spec, others, func(string, sandbox.HostRule) error { return nil })
	plan.Private = slices.DeleteFunc(slices.Clone(plan.Allow), isForNames)
	return plan, err
}

func isForNames(rule sandbox.HostRule) bool { return !rule.IsForAddresses() }

// permit returns an error if a secret may not go to a host.
type permit func(secret string, host sandbox.HostRule) error

func newPlan(spec sandbox.Spec, others []sandbox.Agent, maySend permit) (Plan, error) {
	plan := Plan{Outside: map[string][]sandbox.HostRule{}, Withheld: map[string]string{}}
	for _, agent := range append([]sandbox.Agent{spec.Agent}, others...) {
		plan.addAgent(spec, agent, maySend)
	}
	if err := plan.addRepository(spec, maySend); err != nil {
		return Plan{}, err
	}
	if err := plan.addInjected(spec.Egress.Inject, maySend); err != nil {
		return Plan{}, err
	}
	if err := plan.addAllowlist(spec.Egress.Allow); err != nil {
		return Plan{}, err
	}
	for _, name := range spec.Secrets {
		if agents.GoesInside(spec, name) {
			plan.Inside = append(plan.Inside, name)
		}
	}
	return plan, nil
}

func (p *Plan) addAgent(spec sandbox.Spec, agent sandbox.Agent, maySend permit) {
	provider := agents.ProviderOf(agent)
	host, isOutside := hostOf(cmp.Or(spec.Env[provider.URLEnv], provider.URL))
	if isOutside {
		p.allow(host)
	}
	for _, name := range agents.Credentials(agent) {
		switch {
		case agents.IsLoginFile(agent, name):
			p.Withheld[name] = "the agent renews that login itself, so it cannot stay outside; " +
				"use an API key, or put it in the sandbox with --secret " + name
		case !isOutside:
			p.Withheld[name] = provider.URLEnv + " is not the URL of a host outside the sandbox"
		default:
			if err := p.bind(name, host, maySend); err != nil {
				p.Withheld[name] = err.Error()
			}
		}
	}
}

func (p *Plan) addRepository(spec sandbox.Spec, maySend permit) error {
	host, isOutside := hostOf(spec.Repo)
	if !isOutside {
		return nil
	}
	p.allow(host)
	if spec.Git.TokenSecret == "" {
		return nil
	}
	return p.bind(spec.Git.TokenSecret, host, maySend)
}

func (p *Plan) addInjected(inject map[string][]string, maySend permit) error {
	for _, name := range slices.Sorted(maps.Keys(inject)) {
		hosts, err := sandbox.ParseHostRules(inject[name])
		if err != nil {
			return err
		}
		for _, host := range hosts {
			p.allow(host)
			if err := p.bind(name, host, maySend); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Plan) addAllowlist(texts []string) error {
	rules, err := sandbox.ParseHostRules(texts)
	for _, rule := range rules {
		if !rule.IsForEveryHost() {
			p.allow(rule)
		}
	}
	for _, rule := range rules {
		p.allow(rule)
	}
	return err
}

func (p *Plan) allow(host sandbox.HostRule) {
	if !slices.Contains(p.Allow, host) {
		p.Allow = append(p.Allow, host)
	}
}

func (p *Plan) bind(secret string, host sandbox.HostRule, maySend permit) error {
	if err := maySend(secret, host); err != nil {
		return err
	}
	if !slices.Contains(p.Outside[secret], host) {
		p.Outside[secret] = append(p.Outside[secret], host)
	}
	return nil
}

// sandboxLoopback has the hosts that programs in a sandbox do not ask the gateway for.
var sandboxLoopback = []string{"localhost", "127.0.0.1", "::1"}

// hostOf returns the rule for the one host and port of an HTTP URL, if that is outside the sandbox.
func hostOf(address string) (rule sandbox.HostRule, isOutside bool) {
	parsed, err := url.Parse(address)
	if err != nil || (parsed.Scheme != "https" && parsed.Scheme != "http") {
		return sandbox.HostRule{}, false
	}
	host, valid := sandbox.CanonicalHost(parsed.Hostname())
	if !valid || slices.Contains(sandboxLoopback, host) {
		return sandbox.HostRule{}, false
	}
	rule, err = sandbox.ParseHostRule(parsed.Scheme + "://" + parsed.Host)
	return rule, err == nil
}
