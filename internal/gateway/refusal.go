package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"

	"github.com/respawn/respawn/internal/duplex"
	"github.com/respawn/respawn/internal/gatewayapi"
	"github.com/respawn/respawn/sandbox"
)

// refusal is the error for what a sandbox may not do. Its message is for a person or an agent to read.
type refusal struct {
	to      destination
	reason  sandbox.RefusalReason
	address string
	message string
}

func (r *refusal) Error() string { return r.message }

func asRefusal(err error) (*refusal, bool) { return errors.AsType[*refusal](err) }

func (p *policy) refuseUnlisted(to destination) *refusal {
	if address, err := netip.ParseAddr(to.host); err == nil && sandbox.IsPrivateAddress(address) {
		return p.refusePrivate(to, netip.AddrPortFrom(address, to.port))
	}
	rule := to.String()
	if to.isWebPort() {
		rule = to.host
	}
	message := fmt.Sprintf("%s is not on this sandbox's allowlist. To allow it: %s", rule, p.commandToAllow(rule))
	return &refusal{to: to, reason: sandbox.RefusedUnlisted, message: message}
}

func (p *policy) refusePrivate(to destination, address netip.AddrPort) *refusal {
	refused := &refusal{to: to, reason: sandbox.RefusedPrivate}
	refused.message = to.host + " is a private address"
	if to.host != address.Addr().String() {
		refused.address = address.Addr().String()
		refused.message = to.host + " is at the private address " + refused.address
	}
	switch {
	case address.Addr().IsLinkLocalUnicast():
		// A cloud hands out the machine's credentials at such an address, so nobody is invited to allow one.
	case p.User != "":
		refused.message += ", which a user's sandbox reaches only if an admin names it in a --secret of the token"
	default:
		refused.message += ". To allow it: " + p.commandToAllow(address.String())
	}
	return refused
}

func (p *policy) commandToAllow(rule string) string {
	if strings.Contains(rule, "[") {
		rule = "'" + rule + "'"
	}
	return fmt.Sprintf("respawn set %s --allow %s", p.Sandbox, rule)
}

func refuseOtherHost(asked, tunnel destination) *refusal {
	message := fmt.Sprintf("a connection to %s cannot ask for %s", tunnel, asked)
	return &refusal{to: asked, reason: sandbox.RefusedOtherHost, message: message}
}

func refuseUnencrypted(to destination, secret gatewayapi.Secret) *refusal {
	message := fmt.Sprintf("%s goes to %s only over HTTPS, unless its host is written as http://%[2]s", secret.Name, to)
	return &refusal{to: to, reason: sandbox.RefusedUnencrypted, message: message}
}

// recordRefusal puts a refusal on record, and returns it.
func (c *client) recordRefusal(refused *refusal) error {
	c.box.record.add(sandbox.Connection{
		Host:    refused.to.host,
		Port:    refused.to.port,
		Rule:    c.policy().ruleFor(refused.to),
		Reason:  refused.reason,
		Address: refused.address,
	})
	return refused
}

// fail answers a request for a destination with an error, and ends its connection.
func fail(w http.ResponseWriter, to destination, err error) {
	if refused, isRefusal := asRefusal(err); isRefusal {
		failWith(w, http.StatusForbidden, refused.message)
		return
	}
	failWith(w, http.StatusBadGateway, fmt.Sprintf("%s cannot be reached: %v", to, err))
}

func failWith(w http.ResponseWriter, status int, message string) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return // The connection has been taken over for a WebSocket, and is of no use for an answer.
	}
	gatewayapi.WriteFailure(conn, status, message)
	duplex.Finish(conn)
}
