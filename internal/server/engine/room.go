package engine

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// room knows which sandboxes have a place on the host without a running container: those between
// the stop and the start of a restart, and those about to start.
type room struct {
	mu   sync.Mutex
	held map[string]time.Time
	// news gets a token when the number of running sandboxes may have changed.
	news chan struct{}
}

// holdTime frees the place of an operation that was cut short.
const holdTime = time.Minute

func (r *room) hold(sandboxID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held == nil {
		r.held = map[string]time.Time{}
	}
	r.held[sandboxID] = time.Now()
}

func (r *room) release(sandboxID string) {
	defer r.changed()
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.held, sandboxID)
}

func (r *room) holders() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.held, func(_ string, since time.Time) bool { return time.Since(since) > holdTime })
	return slices.Collect(maps.Keys(r.held))
}

func (r *room) changes() chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.news == nil {
		r.news = make(chan struct{}, 1)
	}
	return r.news
}

func (r *room) changed() {
	select {
	case r.changes() <- struct{}{}:
	default:
	}
}

// occupants returns the ids of the sandboxes that take a place. A paused one does: it keeps its memory.
func (h *Host) occupants(ctx context.Context) ([]string, error) {
	ids := h.room.holders()
	containers, err := h.Runtime.List(ctx, runtimes.Containers)
	for _, c := range containers {
		if c.State != sandbox.Stopped && !strings.HasSuffix(c.Name, records.Placement{}.Helper()) {
			ids = append(ids, c.SandboxID)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), err
}

// makingRoom names the lock that lets one sandbox at a time look for a place. No sandbox has this id.
const makingRoom = "making room"

// makeRoom holds a place for a sandbox, stopping those that have been idle longest if it must.
func (h *Host) makeRoom(ctx context.Context, sandboxID string) error {
	if h.MaxRunning == 0 {
		return nil
	}
	unlock, err := h.lock(ctx, makingRoom)
	if err != nil {
		return err
	}
	defer unlock()
	others, err := h.occupants(ctx)
	if err != nil {
		return err
	}
	others = slices.DeleteFunc(others, func(id string) bool { return id == sandboxID })
	excess := len(others) + 1 - h.MaxRunning
	if excess > 0 {
		for _, name := range h.idlest(ctx, others) {
			result, err := h.Ops.Run(ctx, wire.Request{ID: "make-room-" + records.NewID(), Op: wire.Stop, Sandbox: name, Auto: true, Try: true, IfIdleFor: 1})
			if err == nil && !result.Declined {
				excess--
			}
			if excess == 0 {
				break
			}
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if excess > 0 {
		return sandbox.CodeCapacity.Errorf("host %q runs its limit of %d sandboxes (--max-running), and all are busy; try again later", h.Name, h.MaxRunning)
	}
	h.room.hold(sandboxID)
	return nil
}

// idlest returns the names of those sandboxes that seem idle, the longest idle first.
func (h *Host) idlest(ctx context.Context, ids []string) []string {
	var mu sync.Mutex
	var asking sync.WaitGroup
	since := map[string]time.Time{}
	for _, id := range ids {
		asking.Go(func() {
			if name, at, idle := h.idleSince(ctx, id); idle {
				mu.Lock()
				defer mu.Unlock()
				since[name] = at
			}
		})
	}
	asking.Wait()
	return slices.SortedFunc(maps.Keys(since), func(a, b string) int { return since[a].Compare(since[b]) })
}

func (h *Host) idleSince(ctx context.Context, id string) (name string, since time.Time, idle bool) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	r, err := h.Store.Box(id).Record(ctx)
	if err != nil || r == nil || r.Intent != nil {
		return "", since, false
	}
	conversations, err := h.Store.Box(id).Conversations(ctx)
	if since = r.LastActive(conversations); err != nil || r.State == sandbox.Paused {
		return r.Name, since, err == nil
	}
	status, err := Ask(ctx, h, r.Current, guestapi.GetStatus, guestapi.None{})
	if used := time.Now().Add(-status.IdleFor); used.After(since) {
		since = used
	}
	return r.Name, since, err == nil && status.IdleFor > 0
}
