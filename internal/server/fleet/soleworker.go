package fleet

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// soleWorker is the runtimes.Pool of a host with one worker. All names share one lock, as the fleet takes only one.
type soleWorker struct {
	// locked has a token while the lock is held.
	locked chan struct{}

	mu            sync.Mutex
	reservedUntil map[string]time.Time // by sandbox id
}

func newSoleWorker() *soleWorker {
	return &soleWorker{locked: make(chan struct{}, 1), reservedUntil: map[string]time.Time{}}
}

func (w *soleWorker) Lock(ctx context.Context, _ string) (unlock func(), err error) {
	select {
	case w.locked <- struct{}{}:
		return func() { <-w.locked }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (w *soleWorker) Reserve(_ context.Context, sandboxID string, duration time.Duration) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reservedUntil[sandboxID] = time.Now().Add(duration)
	return nil
}

func (w *soleWorker) Unreserve(_ context.Context, sandboxID string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.reservedUntil, sandboxID)
	return nil
}

func (w *soleWorker) Reservations(context.Context) ([]string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.reservedUntil, func(_ string, until time.Time) bool { return time.Now().After(until) })
	return slices.Collect(maps.Keys(w.reservedUntil)), nil
}
