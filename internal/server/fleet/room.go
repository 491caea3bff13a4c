package fleet

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/respawn/respawn/sandbox"
)

// reservationTime is how long a reservation lasts, so that an operation that was cut short frees its slot.
const reservationTime = time.Minute

// room has the reservations: the sandboxes that count against this host's limit although they have
// no processes. Those are about to start, or between the stop and the start of a restart.
type room struct {
	// searching has a token while a sandbox looks for a slot, so that two never take the same one.
	searching chan struct{}
	// changed gets a token when the number of running sandboxes may have changed.
	changed chan struct{}

	mu         sync.Mutex
	reservedAt map[string]time.Time // by sandbox id
}

func newRoom() *room {
	return &room{
		searching:  make(chan struct{}, 1),
		changed:    make(chan struct{}, 1),
		reservedAt: map[string]time.Time{},
	}
}

func (r *room) reservations() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.reservedAt, func(_ string, at time.Time) bool { return time.Since(at) > reservationTime })
	return slices.Collect(maps.Keys(r.reservedAt))
}

// Reserve keeps a sandbox's slot on this host while it has no processes.
func (f *Fleet) Reserve(sandboxID string) {
	f.room.mu.Lock()
	defer f.room.mu.Unlock()
	f.room.reservedAt[sandboxID] = time.Now()
}

// Unreserve ends a sandbox's reservation, if it has one.
func (f *Fleet) Unreserve(sandboxID string) {
	f.room.mu.Lock()
	delete(f.room.reservedAt, sandboxID)
	f.room.mu.Unlock()
	f.ReportSoon()
}

// ReportSoon brings the next report forward, since the number of running sandboxes may have changed.
func (f *Fleet) ReportSoon() {
	select {
	case f.room.changed <- struct{}{}:
	default:
	}
}

// occupants returns the ids of the sandboxes that count against the limit. With an error, it still
// returns the reservations.
func (f *Fleet) occupants(ctx context.Context) ([]string, error) {
	// A sandbox starts before its reservation ends, so in this order it is never missed.
	ids := f.room.reservations()
	withProcesses, err := f.Engine.Occupants(ctx)
	ids = append(ids, withProcesses...)
	slices.Sort(ids)
	return slices.Compact(ids), err
}

// StopIfIdle tries to stop the sandbox of that name, and reports whether it did.
type StopIfIdle func(ctx context.Context, name string) bool

// MakeRoom reserves a slot for a sandbox. If the host is full, it has those stopped that have been idle longest.
func (f *Fleet) MakeRoom(ctx context.Context, sandboxID string, stop StopIfIdle) error {
	if f.MaxRunning == 0 {
		return nil
	}
	select {
	case f.room.searching <- struct{}{}:
		defer func() { <-f.room.searching }()
	case <-ctx.Done():
		return ctx.Err()
	}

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
	f.Reserve(sandboxID)
	return nil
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
