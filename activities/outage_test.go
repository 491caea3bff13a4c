package activities_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/respawn/respawn/activities"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

var errNodeSilent = runtimes.Outagef("the node does not answer")

// outageOf returns an activity that fails for a time from now on, and succeeds after it.
func outageOf(length time.Duration) func(context.Context) (string, error) {
	end := time.Now().Add(length)
	return func(context.Context) (string, error) {
		if time.Now().Before(end) {
			return "", errNodeSilent
		}
		return "done", nil
	}
}

func TestAnOutageIsWaitedOutInOneAttemptWithItsReasonAsProgress(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		env := newEnvironment(t.Context())
		var progress string
		env.SetOnActivityHeartbeatListener(func(_ *activity.Info, details converter.EncodedValues) {
			assert.NoError(t, details.Get(&progress))
		})
		result, err := runIn(env, outageOf(maxOutage/2))
		require.NoError(t, err)
		require.Equal(t, "done", result)
		synctest.Wait()
		require.Equal(t, errNodeSilent.Error(), progress)
	})
}

func TestAnOutageThatLastsTooLongIsFinalAsUnavailable(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		_, err := runIntercepted(t.Context(), outageOf(maxOutage+time.Minute))
		var failure *temporal.ApplicationError
		require.ErrorAs(t, err, &failure)
		require.True(t, failure.NonRetryable())
		require.Equal(t, sandbox.CodeUnavailable, wire.Cause(failure).Code)
		require.Equal(t, errNodeSilent.Error(), wire.Cause(failure).Message)
	})
}

func TestTheWaitForAnOutageEndsAtACancellation(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		tries := 0
		_, err := runIntercepted(ctx, func(context.Context) (string, error) {
			tries++
			cancel()
			return "", errNodeSilent
		})
		require.Error(t, err)
		require.Equal(t, 1, tries)
	})
}

// unreachableGuests is a runtime that has everything running, and whose guests cannot be dialled.
type unreachableGuests struct {
	runtimes.Runtime
	dialErr error
}

func (unreachableGuests) Capabilities() runtimes.Capabilities { return runtimes.Capabilities{} }

func (unreachableGuests) Inspect(context.Context, runtimes.Kind, string) (sandbox.State, error) {
	return sandbox.Running, nil
}

func (r unreachableGuests) Dial(context.Context, string) (io.ReadWriteCloser, error) {
	return nil, r.dialErr
}

func TestInspectDoesNotTakeAnOutageForAGuestThatIsNotReady(t *testing.T) {
	t.Parallel()
	inspect := func(dialErr error) (records.Observation, error) {
		e := &engine.Engine{Runtime: &runtimes.Guests{Runtime: unreachableGuests{dialErr: dialErr}}}
		a := activities.New(e, nil, dispatch.Client{}, activities.Policy{})
		return a.Inspect(t.Context(), records.Placement{Container: "web"})
	}
	_, err := inspect(errNodeSilent)
	require.ErrorIs(t, err, errNodeSilent)

	found, err := inspect(errors.New("the guest has hung up"))
	require.NoError(t, err)
	require.False(t, found.Ready)
	require.True(t, found.StopLosesSystem)
}
