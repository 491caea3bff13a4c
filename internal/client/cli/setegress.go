package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// egressChange is what a set does to a sandbox's gateway. Part of that holds at once and part is pending, and a user
// who mistook one for the other would trust a sandbox too far.
type egressChange struct {
	starter.Change
	// before and after are zero if the change leaves the gateway alone. After a detached one, after is zero too.
	before, after sandbox.Sandbox
}

// setAndCompare is [starter.Client.Set], with a look at the sandbox on both sides of a change to its gateway.
func (op *operation) setAndCompare(
	ctx context.Context, client *starter.Client, name string, change starter.Change,
) (outcome starter.Outcome, egress egressChange, err error) {
	egress.Change = change
	mayChange := change.Replace || change.Spec.Egress != nil || egress.unsets("egress")
	if mayChange {
		// The sandbox may be one whose create is still queued, and Set says so if there is none.
		egress.before, _ = client.Status(ctx, name)
	}
	outcome, err = client.Set(ctx, name, change, op.options()...)
	if err == nil && mayChange && !op.detach {
		egress.after, _ = client.Status(ctx, name) // The change is made, whether or not more can be said of it.
	}
	return outcome, egress, err
}

// unsets reports whether the change takes out a field, or any part of it.
func (c egressChange) unsets(field string) bool {
	return slices.ContainsFunc(c.Unset, func(unset string) bool {
		return strings.HasPrefix(strings.ToLower(unset)+".", field+".")
	})
}

// allowlistHolds reports whether the change was to an allowlist that is in force.
func (c egressChange) allowlistHolds() bool {
	addsHosts := c.Spec.Egress != nil && len(c.Spec.Egress.Allow) > 0
	isAboutAllowlist := addsHosts || c.Replace || c.unsets("egress.allow")
	return isAboutAllowlist && c.after.ActiveEgress != nil && c.after.Spec.Egress != nil
}

// surprises returns what the change did, or left undone, that its user may not expect.
func (c egressChange) surprises() []string {
	if c.before.Spec.Egress == nil {
		return nil
	}
	var notices []string
	if c.Replace && c.Spec.Egress == nil && c.after.Spec.Egress == nil && !c.unsets("egress") {
		notices = append(notices, fmt.Sprintf("these settings have no egress, so they turn the gateway off, and put the "+
			"agent's key into the sandbox; to keep it on: respawn set %s --gateway", c.before.Name))
	}
	for _, field := range c.Unset {
		isItem := strings.HasPrefix(field, "egress.allow.") || strings.HasPrefix(field, "egress.inject.")
		if isItem && !hasEgressItem(c.before.Spec, field) {
			notices = append(notices, fmt.Sprintf(
				"there was no %s to take out; respawn status %s lists what there is", field, c.before.Name))
		}
	}
	return notices
}

func hasEgressItem(spec sandbox.Spec, field string) bool {
	rest, err := spec.Without([]string{field})
	count := func(egress *sandbox.Egress) int { return len(egress.Allow) + len(egress.Inject) }
	return err == nil && count(rest.Egress) < count(spec.Egress)
}

// pending follows the notice that settings are pending, and says what holds meanwhile.
func (c egressChange) pending() []string {
	switch wanted, active := c.after.Spec.Egress, c.after.ActiveEgress; {
	case wanted != nil && active == nil:
		return []string{"until then the sandbox is not behind the gateway, and no allowlist holds"}
	case wanted == nil && active != nil:
		return []string{"until then the sandbox stays behind the gateway"}
	}
	return nil
}
