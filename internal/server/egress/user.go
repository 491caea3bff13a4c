package egress

import (
	"slices"
	"strings"

	"github.com/respawn/respawn/sandbox"
)

// Check refuses a valid spec that a user with these grants may not have.
func Check(spec sandbox.Spec, grants sandbox.Grants) error {
	_, err := ForUser(spec, grants)
	return err
}

// ForUser is [ForAdmin] for a user's sandbox. It refuses a spec that asks for more than the grants give. An agent's
// key, which no spec asks for, is only withheld.
func ForUser(spec sandbox.Spec, grants sandbox.Grants, others ...sandbox.Agent) (Plan, error) {
	if spec.Egress == nil {
		return Plan{}, sandbox.CodeInvalid.Errorf("a user's sandbox is always behind the gateway")
	}
	user, err := parseGrants(grants)
	if err != nil {
		return Plan{}, err
	}
	plan, err := newPlan(spec, others, user.maySend)
	if err != nil {
		return Plan{}, err
	}
	plan.Grants = grants
	plan.Private = user.addresses()
	if err := checkNotPrivate(spec, plan); err != nil {
		return Plan{}, err
	}
	for _, name := range plan.Inside {
		if err := user.mayPutInside(name); err != nil {
			return Plan{}, err
		}
	}
	// These are looked up even where they go nowhere.
	for _, name := range append(slices.Clip(spec.Secrets), spec.Git.TokenSecret) {
		if _, granted := user[name]; !granted && name != "" {
			return Plan{}, errNotGranted(name)
		}
	}
	return plan, nil
}

// checkNotPrivate refuses a private address in the allowlist, and elsewhere in a spec unless a grant names it.
func checkNotPrivate(spec sandbox.Spec, plan Plan) error {
	for _, rule := range plan.Allow {
		isGranted := slices.ContainsFunc(plan.Private, func(granted sandbox.HostRule) bool { return granted.Covers(rule) })
		if rule.IsPrivate() && (!isGranted || slices.Contains(spec.Egress.Allow, rule.String())) {
			return sandbox.CodeInvalid.Errorf("%s is a private address, which a user's sandbox cannot be allowed", rule)
		}
	}
	return nil
}

// grants is [sandbox.Grants], parsed.
type grants map[string][]sandbox.HostRule

func parseGrants(texts sandbox.Grants) (grants, error) {
	parsed := grants{}
	for name, hosts := range texts {
		rules, err := sandbox.ParseHostRules(hosts)
		if err != nil {
			return nil, err
		}
		parsed[name] = rules
	}
	return parsed, nil
}

func (g grants) maySend(secret string, host sandbox.HostRule) error {
	hosts, granted := g[secret]
	switch {
	case !granted:
		return errNotGranted(secret)
	case len(hosts) == 0 || slices.ContainsFunc(hosts, func(rule sandbox.HostRule) bool { return rule.Covers(host) }):
		return nil
	}
	return sandbox.CodeInvalid.Errorf("the token may send %s to %s, and not to %s", secret, describe(hosts), host)
}

func (g grants) mayPutInside(secret string) error {
	hosts, granted := g[secret]
	switch {
	case !granted:
		return errNotGranted(secret)
	case len(hosts) == 0:
		return nil
	}
	return sandbox.CodeInvalid.Errorf(
		"the token may send %s to %s, and not put it in a sandbox; in the place of --secret, use: --inject %[1]s=%[2]s",
		secret, describe(hosts))
}

// addresses returns the addresses that an admin has named in the grants.
func (g grants) addresses() []sandbox.HostRule {
	var rules []sandbox.HostRule
	for _, hosts := range g {
		rules = append(rules, hosts...)
	}
	return slices.DeleteFunc(rules, isForNames)
}

func errNotGranted(secret string) error {
	return sandbox.CodeInvalid.Errorf("the token was not granted the secret %s", secret)
}

func describe(hosts []sandbox.HostRule) string {
	var texts []string
	for _, host := range hosts {
		texts = append(texts, host.String())
	}
	return strings.Join(texts, ",")
}
