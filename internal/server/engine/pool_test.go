package engine_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

// heldPool is a runtime and its pool of one lock. It reports what its callers come to, and holds up every start.
type heldPool struct {
	runtimes.Runtime
	runtimes.Pool
	// locked has a token while the lock is held.
	locked chan struct{}
	events chan string
	// released is closed to let the starts go on.
	released chan struct{}
}

func (p *heldPool) Lock(context.Context, string) (unlock func(), err error) {
	select {
	case p.locked <- struct{}{}:
	default:
		p.events <- "waits for the lock"
		p.locked <- struct{}{}
	}
	return func() { <-p.locked }, nil
}

func (p *heldPool) Start(ctx context.Context, container runtimes.Container) error {
	p.events <- "starts a container"
	<-p.released
	return p.Runtime.Start(ctx, container)
}

func (h *host) newReplica(pool *heldPool) *engine.Engine {
	return &engine.Engine{Host: h.Host, Store: h.Store, Runtime: &runtimes.Guests{Runtime: pool}, Pool: pool, Log: h.Log}
}

func takeCheckpoint(ctx context.Context, e *engine.Engine, record records.Sandbox) error {
	_, err := e.Checkpoint(ctx, record, steps.CheckpointOrder{At: time.Now(), Cause: sandbox.CauseManual})
	return err
}

func start(ctx context.Context, e *engine.Engine, record records.Sandbox) error {
	return e.Start(ctx, record)
}

func TestAReplicaWaitsWhileAnotherReadsTheSandboxsVolumes(t *testing.T) {
	t.Parallel()
	for name, use := range map[string]func(context.Context, *engine.Engine, records.Sandbox) error{
		"to read them too": takeCheckpoint,
		"to start on them": start,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := likePods(t)
			h.create()
			require.NoError(t, h.Stop(t.Context(), h.record))
			pool := &heldPool{
				Runtime:  h.Runtime.Runtime,
				locked:   make(chan struct{}, 1),
				events:   make(chan string, 10),
				released: make(chan struct{}),
			}

			var replicas errgroup.Group
			replicas.Go(func() error { return takeCheckpoint(t.Context(), h.newReplica(pool), h.record) })
			assert.Equal(t, "starts a container", <-pool.events)
			replicas.Go(func() error { return use(t.Context(), h.newReplica(pool), h.record) })
			assert.Equal(t, "waits for the lock", <-pool.events)
			close(pool.released)
			require.NoError(t, replicas.Wait())
		})
	}
}
