package fleet

import (
	"context"
	"slices"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// RequireFeature returns an error with [sandbox.CodeConflict] while a host that is not lost lacks a feature. Any worker
// may take a request from the shared queue, and an old one would drop what it does not know. An error with no code
// says that the hosts could not be judged, and is worth another try.
func (f *Fleet) RequireFeature(ctx context.Context, feature records.Feature) error {
	hosts, err := f.Store.Hosts(ctx)
	if err != nil {
		return err
	}
	for _, host := range hosts {
		// This host's record may still be the one that its last worker wrote.
		if host.Name == f.Host || slices.Contains(host.Features, feature) {
			continue
		}
		liveness, err := f.judge(ctx, host)
		if err != nil {
			return err
		}
		if !liveness.Lost {
			return sandbox.CodeConflict.Errorf("host %q runs an earlier release of respawn, which has no %s: "+
				"upgrade its worker, or stop it and wait until it is lost; see: respawn hosts", host.Name, feature)
		}
	}
	return nil
}
