package fleet_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// addOccupant adds a sandbox whose record shows no use for a day, and whose guest says that it has been
// idle for a time. Its name is also its id and that of its container.
func (f *fixture) addOccupant(name string, idleFor time.Duration, edits ...func(*records.Sandbox)) {
	f.t.Helper()
	record := records.Sandbox{
		ID:       name,
		Name:     name,
		State:    sandbox.Running,
		Current:  records.Placement{Container: name},
		ActiveAt: ago(24 * time.Hour),
	}
	for _, edit := range edits {
		edit(&record)
	}
	require.NoError(f.t, f.Store.SaveSandbox(f.t.Context(), record))
	f.engine.occupants = append(f.engine.occupants, name)
	f.engine.idleFor[name] = idleFor
}

// makeRoom returns the sandboxes that were asked to stop, in order. Those in declining do not.
func (f *fixture) makeRoom(id string, declining ...string) (asked []string, err error) {
	err = f.MakeRoom(f.t.Context(), id, func(_ context.Context, name string) bool {
		asked = append(asked, name)
		return !slices.Contains(declining, name)
	})
	return asked, err
}

func (f *fixture) hasRoomFor(id string) bool {
	f.t.Helper()
	_, err := f.makeRoom(id)
	if err != nil {
		require.Equal(f.t, sandbox.CodeCapacity, sandbox.CodeOf(err))
	}
	return err == nil
}

func TestRoomIsMadeByStoppingTheLongestIdleFirst(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		limit           int
		declining, want []string
	}{
		"no limit":          {limit: 0},
		"a slot is free":    {limit: 4},
		"full":              {limit: 3, want: []string{"oldest"}},
		"over the limit":    {limit: 2, want: []string{"oldest", "older"}},
		"the first is busy": {limit: 3, declining: []string{"oldest"}, want: []string{"oldest", "older"}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.MaxRunning = c.limit
			f.addOccupant("older", 2*time.Hour)
			f.addOccupant("oldest", 3*time.Hour)
			f.addOccupant("old", time.Hour)
			asked, err := f.makeRoom("new", c.declining...)
			require.NoError(t, err)
			require.Equal(t, c.want, asked)
		})
	}
}

func TestTheLaterOfTheRecordAndTheGuestSaysWhenASandboxWasUsed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.MaxRunning = 1
	f.addOccupant("prompted", 5*time.Hour, func(record *records.Sandbox) { record.ActiveAt = ago(time.Minute) })
	f.addOccupant("connected", time.Hour)
	// A paused guest cannot be asked.
	f.addOccupant("paused", 0, func(record *records.Sandbox) { record.State = sandbox.Paused })

	asked, err := f.makeRoom("new")
	require.NoError(t, err)
	require.Equal(t, []string{"paused", "connected", "prompted"}, asked)
}

func TestThereIsNoRoomIfAllAreBusy(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.MaxRunning = 3
	f.addOccupant("in-use", 0)
	f.addOccupant("restarting", time.Hour, func(record *records.Sandbox) { record.Intent = &records.Intent{} })
	f.addOccupant("declining", time.Hour)

	asked, err := f.makeRoom("new", "declining")
	require.Equal(t, sandbox.CodeCapacity, sandbox.CodeOf(err))
	require.Equal(t, []string{"declining"}, asked)
	require.True(t, f.hasRoomFor("in-use"), "a sandbox keeps the slot that it has")
}

func TestAReservationHoldsAPlaceUntilItEndsOrExpires(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.MaxRunning = 1
		require.True(t, f.hasRoomFor("a"))
		require.False(t, f.hasRoomFor("b"))

		f.Unreserve(t.Context(), "a")
		require.True(t, f.hasRoomFor("b"))
		require.False(t, f.hasRoomFor("c"))

		time.Sleep(2 * time.Minute)
		require.True(t, f.hasRoomFor("c"))
	})
}

func TestAStartKeepsItsReservationForAsLongAsItTakes(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.MaxRunning = 1
		require.True(t, f.hasRoomFor("slow"))

		failure := errors.New("no node has room")
		err := f.WhileReserved(t.Context(), "slow", func() error {
			time.Sleep(10 * time.Minute)
			require.False(t, f.hasRoomFor("other"))
			return failure
		})
		require.ErrorIs(t, err, failure)
		require.True(t, f.hasRoomFor("other"))
	})
}

func TestSandboxesThatStartTogetherNeverShareAPlace(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.MaxRunning = 2
	var placed atomic.Int32
	var starting sync.WaitGroup
	for _, id := range []string{"a", "b", "c", "d", "e", "f"} {
		starting.Go(func() {
			if _, err := f.makeRoom(id); err == nil {
				placed.Add(1)
			}
		})
	}
	starting.Wait()
	require.EqualValues(t, 2, placed.Load())
}
