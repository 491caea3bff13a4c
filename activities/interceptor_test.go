package activities_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	"github.com/respawn/respawn/activities"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// maxOutage is well under the ten minutes that the test environment gives an activity.
const maxOutage = 2 * time.Minute

// newEnvironment returns one that runs activities as a worker with the interceptor does.
func newEnvironment(ctx context.Context) *testsuite.TestActivityEnvironment {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestActivityEnvironment()
	env.SetWorkerOptions(worker.Options{
		Interceptors:              []interceptor.WorkerInterceptor{&activities.Interceptor{MaxOutage: maxOutage}},
		BackgroundActivityContext: ctx,
	})
	return env
}

func runIntercepted(ctx context.Context, run func(context.Context) (string, error)) (string, error) {
	return runIn(newEnvironment(ctx), run)
}

func runIn(env *testsuite.TestActivityEnvironment, run func(context.Context) (string, error)) (string, error) {
	env.RegisterActivityWithOptions(run, activity.RegisterOptions{Name: "Step"})
	encoded, err := env.ExecuteActivity("Step")
	if err != nil {
		return "", err
	}
	var result string
	err = encoded.Get(&result)
	return result, err
}

// failureOf returns what Temporal is told of an activity that fails with err.
func failureOf(ctx context.Context, t *testing.T, err error) *temporal.ApplicationError {
	_, err = runIntercepted(ctx, func(context.Context) (string, error) { return "", err })
	var failure *temporal.ApplicationError
	require.ErrorAs(t, err, &failure)
	return failure
}

func TestAnErrorWithACodeIsFinalAndKeepsItsCode(t *testing.T) {
	t.Parallel()
	failure := failureOf(t.Context(), t, fmt.Errorf("forking: %w", sandbox.CodeNotFound.Errorf("no such turn")))
	require.True(t, failure.NonRetryable())
	cause := wire.Cause(failure)
	require.Equal(t, sandbox.CodeNotFound, cause.Code)
	require.Equal(t, "forking: no such turn", cause.Message)
}

func TestAnErrorWithNoCodeIsRetried(t *testing.T) {
	t.Parallel()
	failure := failureOf(t.Context(), t, errors.New("the bucket is down"))
	require.False(t, failure.NonRetryable())
	require.Equal(t, "the bucket is down", failure.Message())
}

func TestTheErrorOfAnActivityThatWasCutShortIsNotFinal(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	failure := failureOf(ctx, t, sandbox.CodeFailed.Errorf("the sandbox stopped during the turn"))
	require.False(t, failure.NonRetryable())
}

func TestAnActivitysResultIsKeptAndItsBackgroundWorkIsEnded(t *testing.T) {
	t.Parallel()
	contexts := make(chan context.Context, 1)
	result, err := runIntercepted(t.Context(), func(ctx context.Context) (string, error) {
		contexts <- ctx
		return "done", nil
	})
	require.NoError(t, err)
	require.Equal(t, "done", result)
	require.Error(t, (<-contexts).Err())
}
