package fleet

import (
	"context"
	"time"

	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/records"
)

// sweepTries is how often a sweep outside the schedule is tried before it is left to the schedule.
const sweepTries = 5

func (f *Fleet) reportInterval() time.Duration { return min(f.Timeout/5, 10*time.Second) }

// Report writes this host's record, which tells the other workers that it is up.
func (f *Fleet) Report(ctx context.Context) error { return f.writeRecord(ctx, false) }

// Leave tells the other workers that this one is shutting down, so that they place nothing here. A pool does not leave
// with one of its replicas.
func (f *Fleet) Leave(ctx context.Context) error { return f.writeRecord(ctx, f.Pool == nil) }

func (f *Fleet) writeRecord(ctx context.Context, left bool) error {
	counting, cancel := context.WithTimeout(ctx, f.reportInterval())
	defer cancel()
	// The record is written even if the engine does not answer, since that does not make the host lost.
	occupants, _ := f.occupants(counting)
	err := f.Store.SaveHost(ctx, records.Host{
		Name:       f.Host,
		URL:        f.URL,
		Running:    len(occupants),
		MaxRunning: f.MaxRunning,
		SeenAt:     time.Now(),
		Interval:   f.reportInterval(),
		Timeout:    f.Timeout,
		Left:       left,
		Features:   records.Features(),
	})
	if err != nil {
		f.reportFailedAt.Store(time.Now().UnixNano())
	}
	return err
}

// KeepReporting reports until ctx ends. It sweeps the engine at first, and again after any silence in
// which the host may have been given up for lost and its sandboxes moved.
func (f *Fleet) KeepReporting(ctx context.Context) {
	var lastRound time.Time
	for {
		if time.Since(lastRound) > 3*f.reportInterval() {
			go f.sweepEngine(ctx)
		}
		// Round(0) leaves only the wall clock's reading, which runs on while a machine sleeps.
		lastRound = time.Now().Round(0)
		if f.awaitNextReport(ctx) != nil {
			return
		}
		if err := f.Report(ctx); err != nil && ctx.Err() == nil {
			f.Log.Warn("cannot write the host's record", "error", err)
		}
	}
}

// awaitNextReport waits for the interval, or less if the number of running sandboxes changes.
func (f *Fleet) awaitNextReport(ctx context.Context) error {
	select {
	case <-time.After(f.reportInterval()):
	case <-f.roomChanged:
		// After a moment, one report covers a burst of changes.
		return pace.Sleep(ctx, min(f.reportInterval(), time.Second))
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (f *Fleet) sweepEngine(ctx context.Context) {
	for try := 1; ; try++ {
		err := f.Engine.Sweep(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		if try == sweepTries {
			f.Log.Warn("cannot sweep the host", "error", err)
			return
		}
		if pace.Sleep(ctx, f.reportInterval()) != nil {
			return
		}
	}
}
