package gateway

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"

	"github.com/respawn/respawn/internal/gatewayapi"
	"github.com/respawn/respawn/sandbox"
)

// destination is what a sandbox asks for. Its host is in the form of [sandbox.CanonicalHost].
type destination struct {
	host string
	port uint16
}

const (
	httpPort  = 80
	httpsPort = 443
)

// parseDestination takes a host, with or without a port.
func parseDestination(hostPort string, defaultPort uint16) (to destination, valid bool) {
	parts := url.URL{Host: hostPort}
	host, valid := sandbox.CanonicalHost(parts.Hostname())
	port, err := strconv.ParseUint(cmp.Or(parts.Port(), strconv.Itoa(int(defaultPort))), 10, 16)
	return destination{host: host, port: uint16(port)}, valid && err == nil && port != 0
}

func (d destination) String() string { return net.JoinHostPort(d.host, strconv.Itoa(int(d.port))) }

func (d destination) isWebPort() bool { return d.port == httpPort || d.port == httpsPort }

func (d destination) matches(rule sandbox.HostRule) bool { return rule.Matches(d.host, d.port) }

// policy is an admission that is in force. It never changes.
type policy struct {
	gatewayapi.Admission
	authority tls.Certificate
}

func newPolicy(admission gatewayapi.Admission) (*policy, error) {
	authority, err := admission.Identity.Authority()
	return &policy{Admission: admission, authority: authority}, err
}

// ruleFor returns the rule that allows a destination, or "".
func (p *policy) ruleFor(to destination) string {
	if i := slices.IndexFunc(p.Allow, to.matches); i >= 0 {
		return p.Allow[i].String()
	}
	return ""
}

// allowsPrivate reports whether a rule names an address. A wildcard names none.
func (p *policy) allowsPrivate(address netip.AddrPort) bool {
	return slices.ContainsFunc(p.Private, func(rule sandbox.HostRule) bool {
		return rule.IsForAddresses() && rule.Matches(address.Addr().String(), address.Port())
	})
}

// secretsFor returns the secrets that a destination gets.
func (p *policy) secretsFor(to destination) []gatewayapi.Secret {
	var secrets []gatewayapi.Secret
	for _, secret := range p.Secrets {
		if slices.ContainsFunc(secret.Hosts, to.matches) {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// mayGoUnencrypted reports whether one of a secret's hosts is the destination, written with http://.
func mayGoUnencrypted(secret gatewayapi.Secret, to destination) bool {
	isPlain := func(rule sandbox.HostRule) bool { return rule.IsPlain() && to.matches(rule) }
	return slices.ContainsFunc(secret.Hosts, isPlain)
}
