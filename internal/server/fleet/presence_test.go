package fleet_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/records"
)

func (f *fixture) ownRecord() records.Host {
	f.t.Helper()
	host, err := f.Store.Host(f.t.Context(), "here")
	require.NoError(f.t, err)
	return host
}

func TestAHostReportsAtItsIntervalAndSoonAfterAChange(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.engine.occupants = []string{"a"}
		go f.KeepReporting(t.Context())
		time.Sleep(3 * interval)
		synctest.Wait()
		require.WithinDuration(t, time.Now(), f.ownRecord().SeenAt, 0)
		require.Equal(t, 1, f.ownRecord().Running)

		require.NoError(t, f.Reserve(t.Context(), "a"))
		require.NoError(t, f.Reserve(t.Context(), "b"))
		f.ReportSoon()
		time.Sleep(time.Second)
		synctest.Wait()
		require.Equal(t, 2, f.ownRecord().Running)
		require.EqualValues(t, 1, f.engine.sweeps.Load())
	})
}

func TestAHostWhoseEngineIsDownReportsAndGivesUpSweeping(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.engine.err = errors.New("the engine is down")
		go f.KeepReporting(t.Context())
		time.Sleep(8 * interval)
		synctest.Wait()
		require.True(t, f.ownRecord().Up(time.Now()))
		require.EqualValues(t, 5, f.engine.sweeps.Load())
	})
}
