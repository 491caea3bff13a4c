package sandbox

import (
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// EveryHost is the rule that matches every public host.
const EveryHost = "*"

// HostRule is one item of [Egress.Allow], or one host that a secret is for. As text it is a name, a wildcard such as
// *.example.org, an address, a range such as 10.1.0.0/16, or [EveryHost]. With no port after it, it matches any port.
// A scheme in front stands for its port, and http:// also lets a secret go there unencrypted.
type HostRule struct {
	// name is in lower case, and may be a wildcard. It is "" if the rule is for addresses.
	name      string
	addresses netip.Prefix
	port      uint16
	plain     bool
}

// ParseHostRule returns an error with [CodeInvalid] for text that is no rule.
func ParseHostRule(text string) (HostRule, error) {
	var rule HostRule
	host := strings.ToLower(strings.TrimSpace(text))
	if rest, found := strings.CutPrefix(host, "https://"); found {
		host, rule.port = strings.TrimSuffix(rest, "/"), 443
	} else if rest, found := strings.CutPrefix(host, "http://"); found {
		host, rule.port, rule.plain = strings.TrimSuffix(rest, "/"), 80, true
	}
	if withoutPort, port, err := net.SplitHostPort(host); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return HostRule{}, errNotARule(text)
		}
		host, rule.port = withoutPort, uint16(number)
	}

	if addresses, err := netip.ParsePrefix(host); err == nil && !addresses.Addr().Is4In6() {
		rule.addresses = addresses.Masked()
		return rule, nil
	}
	if host == EveryHost {
		rule.name = host
		return rule, nil
	}
	domain, isWildcard := strings.CutPrefix(host, "*.")
	domain, valid := CanonicalHost(domain)
	address, err := netip.ParseAddr(domain)
	isAddress := err == nil
	switch {
	case !valid || (isWildcard && isAddress):
		return HostRule{}, errNotARule(text)
	case isAddress:
		rule.addresses = netip.PrefixFrom(address, address.BitLen())
	case isWildcard:
		rule.name = "*." + domain
	default:
		rule.name = domain
	}
	return rule, nil
}

func errNotARule(text string) error {
	if strings.Contains(text, "@") {
		return CodeInvalid.Errorf("a host cannot have a login in front of it") // which is not to be quoted
	}
	return CodeInvalid.Errorf("%.300q is not a host such as example.com, *.example.com, 10.1.2.3:4000 or *; "+
		"a rule has no path, and writes a name that is not ASCII in its xn-- form", text)
}

var (
	hostNamePattern = regexp.MustCompile(`^[a-z0-9_][a-z0-9_-]{0,62}(\.[a-z0-9_][a-z0-9_-]{0,62})*$`)
	// Some resolvers take a name that ends in a number, such as 0x7f.1, for an address.
	endsInNumberPattern = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)
)

const maxHostName = 253

// CanonicalHost returns a name or an address in the one form that rules match, and whether it is either.
func CanonicalHost(host string) (string, bool) {
	if address, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(host, "["), "]")); err == nil {
		return address.Unmap().String(), address.Zone() == ""
	}
	name := strings.TrimSuffix(strings.ToLower(host), ".")
	return name, len(name) <= maxHostName && hostNamePattern.MatchString(name) && !endsInNumberPattern.MatchString(name)
}

// Matches reports whether the rule is for a port of a host, which is in the form of [CanonicalHost].
func (r HostRule) Matches(host string, port uint16) bool {
	if r.port != 0 && r.port != port {
		return false
	}
	if address, err := netip.ParseAddr(host); err == nil {
		return r.addresses.Contains(address) || (r.name == EveryHost && !IsPrivateAddress(address))
	}
	return r.matchesName(host)
}

func (r HostRule) matchesName(name string) bool {
	if suffix, isWildcard := strings.CutPrefix(r.name, "*"); isWildcard {
		return strings.HasSuffix(name, suffix)
	}
	return r.name == name
}

// Covers reports whether the rule permits all that another does.
func (r HostRule) Covers(other HostRule) bool {
	if (r.port != 0 && r.port != other.port) || (other.plain && !r.plain) {
		return false
	}
	switch {
	case !other.IsForAddresses():
		return r.matchesName(other.name)
	case r.name == EveryHost:
		return !other.IsPrivate()
	}
	return r.addresses.Contains(other.addresses.Addr()) && r.addresses.Bits() <= other.addresses.Bits()
}

// IsForAddresses reports whether the rule is an address or a range of them.
func (r HostRule) IsForAddresses() bool { return r.addresses.IsValid() }

// IsForEveryHost reports whether the rule is [EveryHost], with or without a port.
func (r HostRule) IsForEveryHost() bool { return r.name == EveryHost }

// IsPrivate reports whether the rule names an address for which [IsPrivateAddress] holds.
func (r HostRule) IsPrivate() bool { return r.IsForAddresses() && hasPrivateAddress(r.addresses) }

// HasPort reports whether the rule is for one port alone.
func (r HostRule) HasPort() bool { return r.port != 0 }

// IsPlain reports whether a secret may go unencrypted to what the rule matches.
func (r HostRule) IsPlain() bool { return r.plain }

// String returns text that [ParseHostRule] reads as the same rule.
func (r HostRule) String() string {
	text := r.name
	switch {
	case r.addresses.IsSingleIP():
		text = r.addresses.Addr().String()
	case r.IsForAddresses():
		text = r.addresses.String()
	}
	if r.port != 0 {
		text = net.JoinHostPort(text, strconv.Itoa(int(r.port)))
	}
	if r.plain {
		return "http://" + text
	}
	return text
}

// MarshalText implements [encoding.TextMarshaler].
func (r HostRule) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *HostRule) UnmarshalText(text []byte) (err error) {
	*r, err = ParseHostRule(string(text))
	return err
}
