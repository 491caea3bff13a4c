// Package allowlist works out rules from a sandbox's record of connections: those that it lacks, and those that could
// take the place of "*". It is part of the client.
//
// The sandbox chose the hosts on record. So each rule here is for one host, and is never a wildcard or a range.
package allowlist

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/respawn/respawn/sandbox"
)

// Missing has the rules that would let through what was refused, and is not allowed by now.
type Missing struct {
	Public []string
	// Private has the private addresses that were asked for, or that a listed name led to.
	Private []string
}

// FindMissing takes connections oldest first.
func FindMissing(connections []sandbox.Connection, egress sandbox.Egress) Missing {
	rules := rulesOf(egress)
	addressRules := slices.DeleteFunc(slices.Clone(rules), func(rule sandbox.HostRule) bool {
		return !rule.IsForAddresses()
	})
	var missing Missing
	for _, c := range lastOfEachHost(connections) {
		if c.Allowed {
			continue
		}
		address, isPrivate := privateAddress(c)
		switch {
		case !isPrivate && !matches(rules, c.Host, c.Port):
			missing.Public = append(missing.Public, ruleFor(c))
		case address.IsLinkLocalUnicast():
			// A cloud hands out the machine's credentials at such an address, so nobody is invited to allow one.
		case isPrivate && !matches(addressRules, address.String(), c.Port):
			missing.Private = append(missing.Private, withPort(address.String(), c.Port))
		}
	}
	return Missing{Public: sorted(missing.Public), Private: sorted(missing.Private)}
}

// Replacement is an allowlist that has no rule for every host, and would have been enough.
type Replacement struct {
	// Remove has the rules for every host, and Keep the others.
	Remove, Keep []string
	// Add has the hosts that only those of Remove allowed.
	Add []string
}

// FindReplacement returns one with nothing to remove if the allowlist has no rule for every host.
func FindReplacement(connections []sandbox.Connection, egress sandbox.Egress) Replacement {
	var replacement Replacement
	for _, rule := range egress.Allow {
		if isForEveryHost(rule) {
			replacement.Remove = append(replacement.Remove, rule)
		} else {
			replacement.Keep = append(replacement.Keep, rule)
		}
	}
	kept := rulesOf(sandbox.Egress{Allow: replacement.Keep, Inject: egress.Inject})
	for _, c := range connections {
		if c.Allowed && isForEveryHost(c.Rule) && IsHost(c.Host) && !matches(kept, c.Host, c.Port) {
			replacement.Add = append(replacement.Add, ruleFor(c))
		}
	}
	replacement.Add = sorted(replacement.Add)
	return replacement
}

// IsHost reports whether a text on record is one name or one address.
func IsHost(text string) bool {
	canonical, isValid := sandbox.CanonicalHost(text)
	return isValid && canonical == text
}

// privateAddress returns the one that a connection asked for, or that its name led to. The gateway's own count too.
func privateAddress(c sandbox.Connection) (netip.Addr, bool) {
	text := cmp.Or(c.Address, c.Host)
	address, err := netip.ParseAddr(text)
	if err != nil || !IsHost(text) {
		return netip.Addr{}, false
	}
	return address, c.Reason == sandbox.RefusedPrivate || sandbox.IsPrivateAddress(address)
}

// lastOfEachHost leaves out refusals that a later connection has outdated, and what is no host.
func lastOfEachHost(connections []sandbox.Connection) map[string]sandbox.Connection {
	last := map[string]sandbox.Connection{}
	for _, c := range connections {
		saysIfListed := c.Allowed || c.Reason == sandbox.RefusedUnlisted || c.Reason == sandbox.RefusedPrivate
		if saysIfListed && IsHost(c.Host) && c.Port != 0 {
			last[withPort(c.Host, c.Port)] = c
		}
	}
	return last
}

// ruleFor leaves out the web's two ports, between which a site may redirect.
func ruleFor(c sandbox.Connection) string {
	if c.Port == 80 || c.Port == 443 {
		return c.Host
	}
	return withPort(c.Host, c.Port)
}

func withPort(host string, port uint16) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

func rulesOf(egress sandbox.Egress) []sandbox.HostRule {
	texts := slices.Clone(egress.Allow)
	for _, hosts := range egress.Inject {
		texts = append(texts, hosts...)
	}
	rules, _ := sandbox.ParseHostRules(texts) // The worker has validated them.
	return rules
}

func matches(rules []sandbox.HostRule, host string, port uint16) bool {
	return slices.ContainsFunc(rules, func(rule sandbox.HostRule) bool { return rule.Matches(host, port) })
}

func isForEveryHost(text string) bool {
	rule, err := sandbox.ParseHostRule(text)
	return err == nil && rule.IsForEveryHost()
}

func sorted(rules []string) []string {
	slices.Sort(rules)
	return slices.Compact(rules)
}
