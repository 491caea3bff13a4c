// Package fleet knows the hosts of an installation: which are alive, what they have, which of them
// gets a new sandbox, and whether this one has room. It is part of the server.
package fleet

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/store"
)

// Config describes this worker's host to the others.
type Config struct {
	Host string
	// URL is where other workers reach this one, and Token is that of every worker's API.
	URL, Token string
	// Transport reaches the other workers. It is nil for Go's default.
	Transport http.RoundTripper
	// Timeout is how long this host may show no sign of life before it is lost.
	Timeout time.Duration
	// MaxRunning is 0 for no limit.
	MaxRunning int

	Store  *store.Store
	Engine Engine
	Polls  PollLog
	// Pool is nil unless the host is served by replicas.
	Pool runtimes.Pool
	Log  *slog.Logger
}

// Engine is what the fleet needs of this host's engine.
type Engine interface {
	// Occupants returns the ids of the sandboxes that have processes, running or paused.
	Occupants(ctx context.Context) ([]string, error)
	// IdleFor returns how long a running sandbox has been unused, or 0 while it is in use.
	IdleFor(ctx context.Context, placement records.Placement) (time.Duration, error)
	// ObserveAll returns what exists of each placement.
	ObserveAll(ctx context.Context, placements []records.Placement) ([]records.Observation, error)
	// Sweep removes what no record names.
	Sweep(ctx context.Context) error
}

// PollLog knows when each host last asked for work, which is a sign of life that needs no bucket.
type PollLog interface {
	// LastPoll returns the zero time for a host that has not asked lately.
	LastPoll(ctx context.Context, host string) (time.Time, error)
}

// Fleet is one worker's view of the hosts. It is safe for concurrent use.
type Fleet struct {
	Config
	// slots has the reservations.
	slots runtimes.Pool
	// roomChanged gets a token when the number of running sandboxes may have changed.
	roomChanged chan struct{}
	// reportFailedAt is when this host last failed to write its record, in Unix nanoseconds.
	reportFailedAt atomic.Int64
	// probeFailedAt has, by a host's name, the time at which its API last failed to answer.
	probeFailedAt sync.Map
}

// New returns a fleet. The other hosts learn of this one from [Fleet.Report].
func New(config Config) *Fleet {
	f := &Fleet{Config: config, slots: config.Pool, roomChanged: make(chan struct{}, 1)}
	if config.Pool == nil {
		f.slots = newSoleWorker()
	}
	return f
}
