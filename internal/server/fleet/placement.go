package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// Pick chooses a host for a sandbox that has nothing on any. It takes the preferred one if that has
// room, and otherwise the one that runs fewest among those with room. If all are full, it still
// takes the one that runs fewest, which may be able to stop an idle sandbox.
func (f *Fleet) Pick(ctx context.Context, preferred string) (string, error) {
	hosts, err := f.Store.Hosts(ctx)
	if err != nil {
		return "", err
	}
	var open, withRoom []records.Host
	for _, host := range hosts {
		isUp := host.Name == f.Host || host.Up(time.Now())
		if host.Draining || !isUp {
			continue
		}
		open = append(open, host)
		if host.MaxRunning > 0 && host.Running >= host.MaxRunning {
			continue
		}
		if host.Name == preferred {
			return preferred, nil
		}
		withRoom = append(withRoom, host)
	}
	switch {
	case len(withRoom) > 0:
		return leastBusy(withRoom), nil
	case len(open) > 0:
		return leastBusy(open), nil
	}
	return "", sandbox.CodeCapacity.Errorf("every host is down or draining; see: respawn hosts")
}

func leastBusy(hosts []records.Host) string {
	return slices.MinFunc(hosts, func(a, b records.Host) int { return cmp.Compare(a.Running, b.Running) }).Name
}

// Drain keeps new sandboxes off a host. It refuses if no other host could take them.
func (f *Fleet) Drain(ctx context.Context, name string) error {
	if _, err := f.Store.Host(ctx, name); err != nil {
		return err
	}
	hosts, err := f.Store.Hosts(ctx)
	if err != nil {
		return err
	}
	canTakeOver := func(host records.Host) bool { return host.Name != name && host.Up(time.Now()) && !host.Draining }
	if !slices.ContainsFunc(hosts, canTakeOver) {
		return sandbox.CodeCapacity.Errorf("no other host is up to take the sandboxes of %q; see: respawn hosts", name)
	}
	return f.Store.SetDraining(ctx, name, true)
}

// Undrain lets new sandboxes onto a host again.
func (f *Fleet) Undrain(ctx context.Context, name string) error {
	if _, err := f.Store.Host(ctx, name); err != nil {
		return err
	}
	return f.Store.SetDraining(ctx, name, false)
}
