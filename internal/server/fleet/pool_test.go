package fleet_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/fleet"
)

// newReplicas returns two workers of one host, which has one slot.
func newReplicas(t *testing.T) (first, second *fixture) {
	f := newFixture(t)
	config := f.Config
	config.MaxRunning = 1
	config.Pool = fleet.NewPoolInMemory()
	newReplica := func() *fixture {
		replica := *f
		replica.Fleet = fleet.New(config)
		return &replica
	}
	return newReplica(), newReplica()
}

func TestReplicasShareTheirReservations(t *testing.T) {
	t.Parallel()
	first, second := newReplicas(t)
	require.NoError(t, first.Reserve(t.Context(), "a"))
	require.False(t, second.hasRoomFor("b"))

	second.Unreserve(t.Context(), "a")
	require.True(t, first.hasRoomFor("b"))
}

func TestReplicasNeverBothTakeTheLastSlot(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		first, second := newReplicas(t)
		first.engine.listingTakes = time.Second
		placed := make(chan bool)
		go func() { placed <- first.hasRoomFor("a") }()
		go func() { placed <- second.hasRoomFor("b") }()
		require.ElementsMatch(t, []bool{true, false}, []bool{<-placed, <-placed})
	})
}

func TestAHostLeavesWithItsOnlyWorkerAndNotWithAReplica(t *testing.T) {
	t.Parallel()
	only := newFixture(t)
	require.NoError(t, only.Leave(t.Context()))
	require.False(t, only.ownRecord().Up(time.Now()))

	replica, _ := newReplicas(t)
	require.NoError(t, replica.Leave(t.Context()))
	require.True(t, replica.ownRecord().Up(time.Now()))
}
