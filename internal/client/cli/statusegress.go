package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/respawn/respawn/sandbox"
)

// describeGateway returns "" for a sandbox that has none and is to get none.
func describeGateway(box sandbox.Sandbox) string {
	switch wanted, active := box.Spec.Egress, box.ActiveEgress; {
	case wanted != nil && active != nil:
		return "on; see its connections with: respawn egress " + box.Name
	case wanted != nil:
		return "off, until the pending settings turn it on"
	case active != nil:
		return "on, until the pending settings turn it off"
	}
	return ""
}

func describeAllowed(box sandbox.Sandbox) string {
	return withPending(listAllowed(box.ActiveEgress), listAllowed(box.Spec.Egress))
}

func describeInjected(box sandbox.Sandbox) string {
	return withPending(listInjected(box.ActiveEgress), listInjected(box.Spec.Egress))
}

// withPending puts what is wanted after what holds now, if they differ.
func withPending(active, wanted string) string {
	switch {
	case active == wanted:
		return active
	case wanted == "":
		return active + " (pending: none)"
	case active == "":
		return "(pending: " + wanted + ")"
	}
	return active + " (pending: " + wanted + ")"
}

func listAllowed(egress *sandbox.Egress) string {
	if egress == nil {
		return ""
	}
	return strings.Join(egress.Allow, ", ")
}

func listInjected(egress *sandbox.Egress) string {
	if egress == nil {
		return ""
	}
	var secrets []string
	for _, name := range slices.Sorted(maps.Keys(egress.Inject)) {
		secrets = append(secrets, name+" for "+strings.Join(egress.Inject[name], ", "))
	}
	return strings.Join(secrets, "; ")
}
