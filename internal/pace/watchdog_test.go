package pace_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/pace"
)

func TestSlowWorkGoesOnAndWorkThatStandsStillIsEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stalled := errors.New("stalled")
		ctx, watchdog := pace.Watch(t.Context(), time.Minute, stalled)
		defer watchdog.Stop()
		for range 100 {
			time.Sleep(55 * time.Second)
			watchdog.Moved()
		}
		require.NoError(t, ctx.Err())

		time.Sleep(65 * time.Second)
		require.Equal(t, stalled, context.Cause(ctx))
	})
}

func TestWithNoLimitAWatchdogWaitsForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, watchdog := pace.Watch(t.Context(), -1, errors.New("stalled"))
		time.Sleep(time.Hour)
		require.NoError(t, ctx.Err())
		watchdog.Stop()
		require.Error(t, ctx.Err())
	})
}
