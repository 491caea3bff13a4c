package sandbox

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Egress puts a sandbox behind the gateway. It then reaches its agents' providers, its repository's host and what
// is named here, and has placeholders for its agents' keys and its git token. Each host is a [HostRule].
type Egress struct {
	Allow []string `json:"allow,omitempty" doc:"Hosts, wildcards and addresses. * is every public host."`
	// Inject has, by a secret's name, the hosts that get its value. Those are allowed too.
	Inject map[string][]string `json:"inject,omitempty" doc:"Secrets that stay outside, and the hosts of each."`
}

// MaxHostRules is how many hosts an [Egress] may name.
const MaxHostRules = 1000

// merge adds to the allowlist, and replaces the hosts of each secret that change names. Either may be nil.
func (e *Egress) merge(change *Egress) *Egress {
	if change == nil {
		return e
	}
	if e == nil {
		e = &Egress{}
	}
	return &Egress{Allow: mergeLists(e.Allow, change.Allow), Inject: mergeMaps(e.Inject, change.Inject)}
}

// canonical writes each rule in its one form, so that the same host is not listed twice. It may be given nil.
func (e *Egress) canonical() *Egress {
	if e == nil {
		return nil
	}
	result := Egress{Allow: canonicalRules(e.Allow), Inject: maps.Clone(e.Inject)}
	for name, hosts := range e.Inject {
		result.Inject[name] = canonicalRules(hosts)
	}
	return &result
}

func canonicalRules(texts []string) []string {
	var rules []string
	for _, text := range texts {
		rules = append(rules, canonicalRule(text))
	}
	return rules
}

// canonicalRule leaves what is no rule for Validate to refuse.
func canonicalRule(text string) string {
	rule, err := ParseHostRule(text)
	if err != nil {
		return text
	}
	return rule.String()
}

// without removes "allow", "inject", "allow.HOST" or "inject.NAME", and reports whether the name is one of those.
func (e *Egress) without(name string) (*Egress, bool) {
	field, item, _ := strings.Cut(name, ".")
	if e == nil || (field != "allow" && field != "inject") {
		return e, field == "allow" || field == "inject"
	}
	rest := Egress{Allow: slices.Clone(e.Allow), Inject: maps.Clone(e.Inject)}
	switch {
	case name == "allow":
		rest.Allow = nil
	case name == "inject":
		rest.Inject = nil
	case field == "allow":
		rest.Allow = slices.DeleteFunc(rest.Allow, func(rule string) bool { return isNamedBy(rule, item) })
	default:
		delete(rest.Inject, item)
	}
	return &rest, true
}

// isNamedBy reports whether a rule is the one that a user has named. A host with no port names its rules for any port.
func isNamedBy(rule, name string) bool {
	host, _ := ParseHostRule(rule) // It has been validated.
	host.port, host.plain = 0, false
	return canonicalRule(name) == rule || canonicalRule(name) == host.String()
}

func (s Spec) validateEgress() error {
	if s.Egress == nil {
		return nil
	}
	if s.Network != "" && s.Network != NetworkDefault && s.Network != NetworkNone {
		return CodeInvalid.Errorf(
			"network: a sandbox behind the gateway joins no network; allow the addresses that it needs on %q", s.Network)
	}
	if s.RepoIsURL() && !strings.HasPrefix(s.Repo, "https://") && !strings.HasPrefix(s.Repo, "http://") {
		return CodeInvalid.Errorf("repo: git reaches the gateway over HTTP alone, so give the repository's https:// URL")
	}
	if _, err := ParseHostRules(s.Egress.Allow); err != nil {
		return CodeInvalid.Errorf("egress.allow: %v", err)
	}
	count := len(s.Egress.Allow)
	for _, name := range slices.Sorted(maps.Keys(s.Egress.Inject)) {
		if err := s.validateInjected(name); err != nil {
			return err
		}
		count += len(s.Egress.Inject[name])
	}
	if count > MaxHostRules {
		return CodeInvalid.Errorf("egress names %d hosts, over the limit of %d", count, MaxHostRules)
	}
	return nil
}

func (s Spec) validateInjected(name string) error {
	if !variablePattern.MatchString(name) {
		// The error does not quote the text, which may be a secret's value typed in place of its name.
		return CodeInvalid.Errorf("egress.inject takes names such as API_TOKEN, never values: the worker holds the values")
	}
	hosts, err := ParseHostRules(s.Egress.Inject[name])
	switch {
	case err != nil:
		return CodeInvalid.Errorf("egress.inject.%s: %v", name, err)
	case len(hosts) == 0 || slices.ContainsFunc(hosts, HostRule.IsForEveryHost):
		return CodeInvalid.Errorf("egress.inject.%s: name the hosts that get it, as in %[1]s=api.example.com", name)
	case slices.Contains(s.Secrets, name):
		return CodeInvalid.Errorf("%s is in secrets, which go into the sandbox, and in egress.inject, which stay "+
			"outside; take it out of one, as with: --unset secrets.%[1]s", name)
	}
	return nil
}

// ParseHostRules is [ParseHostRule] for a list.
func ParseHostRules(texts []string) ([]HostRule, error) {
	var rules []HostRule
	for _, text := range texts {
		rule, err := ParseHostRule(text)
		if err != nil {
			return nil, err
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// Grants has the secrets that a user's sandboxes may have, by name. One with hosts stays outside, and goes to those
// alone. One with none may go anywhere, and into the sandbox.
type Grants map[string][]string

// Connection is one that a sandbox asked the gateway for.
type Connection struct {
	Time    time.Time `json:"time"`
	Host    string    `json:"host"`
	Port    uint16    `json:"port"`
	Allowed bool      `json:"allowed"`
	// Rule is the one that matched the host, or "" if none did.
	Rule string `json:"rule"`
	// Reason says why it was not allowed.
	Reason RefusalReason `json:"reason,omitempty"`
	// Address is the private address that a name led to, whether or not a rule names that.
	Address string `json:"address,omitempty"`
}

// RefusalReason is why the gateway did not allow a [Connection].
type RefusalReason string

// The reasons for a refusal.
const (
	RefusedUnlisted    RefusalReason = "not_listed"
	RefusedPrivate     RefusalReason = "private_address"
	RefusedOtherHost   RefusalReason = "other_host"  // a tunnel to one host was used to ask for this one
	RefusedUnencrypted RefusalReason = "unencrypted" // a secret would have gone over plain HTTP
)
