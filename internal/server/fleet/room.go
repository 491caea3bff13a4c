package fleet

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

// reservationTime is how long a reservation lasts, so that an operation that was cut short frees its slot.
const reservationTime = time.Minute

// Reserve keeps a sandbox's slot on this host while it has no processes: it is about to start, or between the stop and
// the start of a restart.
func (f *Fleet) Reserve(ctx context.Context, sandboxID string) error {
	return f.slots.Reserve(ctx, sandboxID, reservationTime)
}

// Unreserve ends a sandbox's reservation, if it has one.
func (f *Fleet) Unreserve(ctx context.Context, sandboxID string) {
	_ = f.slots.Unreserve(context.WithoutCancel(ctx), sandboxID) // One that cannot be ended expires.
	f.ReportSoon()
}

// WhileReserved renews a sandbox's reservation for as long as start takes, and then ends it. From then on the container
// counts against the limit by itself, if it has started.
func (f *Fleet) WhileReserved(ctx context.Context, sandboxID string, start func() error) error {
	defer f.Unreserve(ctx, sandboxID)
	var renewing sync.WaitGroup
	defer renewing.Wait()
	starting, started := context.WithCancel(ctx)
	defer started()
	renewing.Go(func() {
		for pace.Sleep(starting, reservationTime/3) == nil {
			_ = f.Reserve(starting, sandboxID) // The next renewal comes in time too.
		}
	})
	return start()
}

// ReportSoon brings the next report forward, since the number of running sandboxes may have changed.
func (f *Fleet) ReportSoon() {
	select {
	case f.roomChanged <- struct{}{}:
	default:
	}
}

// occupants returns the ids of the sandboxes that count against the limit. With an error, it still
// returns the reservations.
func (f *Fleet) occupants(ctx context.Context) ([]string, error) {
	// A sandbox starts before its reservation ends, so in this order it is never missed.
	ids, reservationsErr := f.slots.Reservations(ctx)
	withProcesses, err := f.Engine.Occupants(ctx)
	ids = append(ids, withProcesses...)
	slices.Sort(ids)
	return slices.Compact(ids), errors.Join(reservationsErr, err)
}

// StopIfIdle tries to stop the sandbox of that name, and reports whether it did.
type StopIfIdle func(ctx context.Context, name string) bool

// MakeRoom reserves a slot for a sandbox. If the host is full, it has those stopped that have been idle longest.
func (f *Fleet) MakeRoom(ctx context.Context, sandboxID string, stop StopIfIdle) error {
	if f.MaxRunning == 0 {
		return nil
	}
	// One sandbox at a time looks for a slot, so that two never take the same one.
	unlock, err := f.slots.Lock(ctx, "respawn-room")
	if err != nil {
		return err
	}
	defer unlock()

	occupants, err := f.occupants(ctx)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(occupants, func(id string) bool { return id == sandboxID })
	excess := len(others) + 1 - f.MaxRunning
	if excess > 0 {
		excess -= f.stopIdlest(ctx, others, excess, stop)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if excess > 0 {
		return sandbox.CodeCapacity.Errorf(
			"host %q runs its limit of %d sandboxes (--max-running), and all are busy; try again later",
			f.Host, f.MaxRunning)
	}
	return f.Reserve(ctx, sandboxID)
}

// stopIdlest stops up to wanted of the sandboxes, the longest idle first, and returns how many.
func (f *Fleet) stopIdlest(ctx context.Context, ids []string, wanted int, stop StopIfIdle) (stopped int) {
	for _, candidate := range f.idleSandboxes(ctx, ids) {
		if stop(ctx, candidate.name) {
			stopped++
		}
		if stopped == wanted {
			break
		}
	}
	return stopped
}

type idleSandbox struct {
	name     string
	lastUsed time.Time
}

// idleSandboxes returns those of the sandboxes that seem idle, the longest idle first.
func (f *Fleet) idleSandboxes(ctx context.Context, ids []string) []*idleSandbox {
	idle := make([]*idleSandbox, len(ids))
	var asking sync.WaitGroup
	for i, id := range ids {
		asking.Go(func() { idle[i] = f.ifIdle(ctx, id) })
	}
	asking.Wait()
	idle = slices.DeleteFunc(idle, func(s *idleSandbox) bool { return s == nil })
	slices.SortFunc(idle, func(a, b *idleSandbox) int { return a.lastUsed.Compare(b.lastUsed) })
	return idle
}

// ifIdle returns nil for a sandbox that is in use, or of which that cannot be found out.
func (f *Fleet) ifIdle(ctx context.Context, id string) *idleSandbox {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	box := f.Store.Box(id)
	record, err := box.Record(ctx)
	if err != nil || record == nil || record.Intent != nil {
		return nil
	}
	conversations, err := box.Conversations(ctx)
	if err != nil {
		return nil
	}
	idle := &idleSandbox{name: record.Name, lastUsed: record.LastActive(conversations)}
	if record.State == sandbox.Paused {
		return idle
	}

	// Only the guest knows of commands and connections.
	idleFor, err := f.Engine.IdleFor(ctx, record.Current)
	if err != nil || idleFor <= 0 {
		return nil
	}
	if usedAt := time.Now().Add(-idleFor); usedAt.After(idle.lastUsed) {
		idle.lastUsed = usedAt
	}
	return idle
}
