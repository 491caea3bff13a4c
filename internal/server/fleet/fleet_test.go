package fleet_test

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/fleet"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

const (
	token    = "the-token"
	timeout  = time.Minute
	interval = 10 * time.Second
)

// fakeEngine runs the sandboxes in occupants, and finds every container that it is asked about running.
type fakeEngine struct {
	occupants []string
	// idleFor is by container.
	idleFor map[string]time.Duration
	// listingTakes is how long Occupants takes.
	listingTakes time.Duration
	warning      string
	err          error

	looks, sweeps atomic.Int32
}

func (e *fakeEngine) Occupants(context.Context) ([]string, error) {
	time.Sleep(e.listingTakes)
	return e.occupants, e.err
}

func (e *fakeEngine) IdleFor(_ context.Context, placement records.Placement) (time.Duration, error) {
	return e.idleFor[placement.Container], e.err
}

func (e *fakeEngine) ObserveAll(_ context.Context, placements []records.Placement) ([]records.Observation, error) {
	e.looks.Add(1)
	observations := make([]records.Observation, len(placements))
	for i := range observations {
		observations[i].Container = sandbox.Running
		observations[i].Warning = e.warning
	}
	return observations, e.err
}

func (e *fakeEngine) Sweep(context.Context) error {
	e.sweeps.Add(1)
	return e.err
}

type fakePolls struct {
	last time.Time
	err  error
}

func (p *fakePolls) LastPoll(context.Context, string) (time.Time, error) { return p.last, p.err }

// fixture is the fleet as the host named here sees it.
type fixture struct {
	*fleet.Fleet
	t         *testing.T
	bucketDir string
	engine    *fakeEngine
	polls     *fakePolls
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{
		t:         t,
		bucketDir: t.TempDir(),
		engine:    &fakeEngine{idleFor: map[string]time.Duration{}},
		polls:     &fakePolls{},
	}
	bucket, err := store.Open(t.Context(), "file://"+f.bucketDir)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, bucket.Close()) })
	f.Fleet = fleet.New(fleet.Config{
		Host:    "here",
		Token:   token,
		Timeout: timeout,
		Store:   bucket,
		Engine:  f.engine,
		Polls:   f.polls,
		Log:     slog.New(slog.DiscardHandler),
	})
	return f
}

// addHost saves a host's record. One with no SeenAt has just reported.
func (f *fixture) addHost(host records.Host) {
	f.t.Helper()
	if host.SeenAt.IsZero() {
		host.SeenAt = time.Now()
	}
	host.Interval = interval
	host.Timeout = timeout
	require.NoError(f.t, f.Store.SaveHost(f.t.Context(), host))
	require.NoError(f.t, f.Store.SetDraining(f.t.Context(), host.Name, host.Draining))
}

func ago(d time.Duration) time.Time { return time.Now().Add(-d) }
