package engine

import (
	"context"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// checkHostConfines refuses what needs confinement before its image has run at all. That image is the user's.
func (e *Engine) checkHostConfines(ctx context.Context, record records.Sandbox) error {
	if !isBehindGateway(record) || (!record.Owner.Restricted && len(record.Settings.Spec.Egress.Allow) == 0) {
		return nil
	}
	record.Current.Container = ""
	_, err := e.checkConfinement(ctx, record)
	return err
}

// checkConfinement refuses an allowlist that would not hold. For a container that may go on though nothing confines it,
// it returns a notice.
func (e *Engine) checkConfinement(ctx context.Context, record records.Sandbox) (notice string, err error) {
	confinement, err := e.Runtime.Confinement(ctx, record.Current.Container)
	switch {
	case err != nil || confinement == runtimes.Confined:
		return "", err
	case confinement == runtimes.NoIsolation:
		return "this runtime isolates nothing, so a program can go around the gateway, and read the worker's secrets", nil
	}
	const cause = "the cluster does not enforce the chart's NetworkPolicy"
	switch {
	case record.Owner.Restricted:
		return "", sandbox.CodeInvalid.Errorf("a user's sandbox cannot run on host %q, as %s", e.Host, cause)
	case len(record.Settings.Spec.Egress.Allow) > 0:
		return "", sandbox.CodeInvalid.Errorf("egress.allow: an allowlist would not hold on host %q, as %s; "+
			"without one, the gateway still keeps keys outside", e.Host, cause)
	}
	return "keys stay outside, but a program can go around the gateway, as " + cause, nil
}
