package engine

import (
	"context"
	"time"

	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

func (h *Host) interval() time.Duration { return min(h.Timeout/5, 10*time.Second) }

// Report writes the host's record. With left, it says that the worker is shutting down.
func (h *Host) Report(ctx context.Context, left bool) error {
	counting, cancel := context.WithTimeout(ctx, h.interval())
	defer cancel()
	occupants, _ := h.occupants(counting) // an engine that does not answer is not a lost host
	err := h.Store.SaveHost(ctx, records.Host{
		Name: h.Name, URL: h.URL, Running: len(occupants), MaxRunning: h.MaxRunning,
		SeenAt: time.Now(), Interval: h.interval(), Timeout: h.Timeout, Left: left,
	})
	if err != nil {
		h.unheardAt.Store(time.Now().UnixNano())
	}
	return err
}

// StayPresent reports until ctx ends. It sweeps at first, and after any silence in which the host
// may have been given up for lost.
func (h *Host) StayPresent(ctx context.Context) {
	for last := (time.Time{}); ; {
		if time.Since(last) > 3*h.interval() {
			go h.sweepAndLog(ctx)
		}
		last = time.Now().Round(0) // by the wall clock, which runs on while a machine sleeps
		select {
		case <-time.After(h.interval()):
		case <-h.room.changes():
			_ = pace.Sleep(ctx, min(h.interval(), time.Second)) // one report covers a burst of changes
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return
		}
		if err := h.Report(ctx, false); err != nil && ctx.Err() == nil {
			h.Log.Warn("cannot write the host's record", "error", err)
		}
	}
}

// sweepAndLog tries a few times, and then leaves it to the schedule.
func (h *Host) sweepAndLog(ctx context.Context) {
	err := h.Sweep(ctx)
	for tries := 1; err != nil && tries < 5 && pace.Sleep(ctx, h.interval()) == nil; tries++ {
		err = h.Sweep(ctx)
	}
	if err != nil && ctx.Err() == nil {
		h.Log.Warn("cannot sweep the host", "error", err)
	}
}

// Pick chooses a host for a sandbox that has nothing on any: the preferred one if it has room, and
// otherwise the one that runs fewest among those with room.
func (h *Host) Pick(ctx context.Context, preferred string) (string, error) {
	hosts, err := h.Store.Hosts(ctx)
	if err != nil {
		return "", err
	}
	best, bestScore := "", 0
	for _, other := range hosts {
		if other.Draining || (other.Name != h.Name && !other.Up(time.Now())) {
			continue
		}
		score := other.Running
		if other.MaxRunning > 0 && other.Running >= other.MaxRunning {
			score += 1 << 30
		} else if other.Name == preferred {
			score = -1
		}
		if best == "" || score < bestScore {
			best, bestScore = other.Name, score
		}
	}
	if best == "" {
		return "", sandbox.CodeCapacity.Errorf("every host is down or draining; see: respawn hosts")
	}
	return best, nil
}
