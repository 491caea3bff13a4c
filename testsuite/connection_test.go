package testsuite_test

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	failurepb "go.temporal.io/api/failure/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
	"github.com/respawn/respawn/worker"
)

// Connections to Temporal that are less than ideal.

// embedWorker runs a worker in the test's own process, and returns its API's URL.
func (w *world) embedWorker(options client.Options) (api string, stop func()) {
	w.Helper()
	ctx, cancel := context.WithCancel(w.Context())
	ready, ended := make(chan string, 1), make(chan error, 1)
	config := worker.Config{
		Home:       w.home,
		Runtime:    worker.Process,
		Guest:      testenv.Built(w.T, "respawn-guest"),
		Temporal:   options,
		SweepEvery: sweepEvery,
		Logger:     slog.New(slog.DiscardHandler),
		Ready:      func(url string) { ready <- url },
	}
	go func() {
		ended <- worker.Run(ctx, config)
		close(ready)
	}()
	return <-ready, func() {
		cancel()
		assert.NoError(w, <-ended)
	}
}

// beforeEachCall lets a test delay or refuse the calls that are made to Temporal.
func beforeEachCall(intercept func(ctx context.Context, method string, request any) error) grpc.DialOption {
	return grpc.WithChainUnaryInterceptor(func(
		ctx context.Context, method string, in, out any,
		conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption,
	) error {
		if err := intercept(ctx, method, in); err != nil {
			return err
		}
		return invoke(ctx, method, in, out, conn, opts...)
	})
}

// The namespace is the release's, which lacks RespawnOutcome. The login may neither add that nor
// check the cluster's health, and every payload goes through a codec.
func TestAWorkerAndAClientWorkWithACodecAndALoginThatMayDoLittle(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	address := w.released().start("--no-worker").address
	options := temporalOptions(address, beforeEachCall(func(_ context.Context, method string, _ any) error {
		if strings.Contains(method, "OperatorService") || strings.Contains(method, "Health") {
			return status.Error(codes.PermissionDenied, "not with this key")
		}
		return nil
	}))
	codec := converter.NewZlibCodec(converter.ZlibCodecOptions{AlwaysEncode: true})
	options.DataConverter = converter.NewCodecDataConverter(converter.GetDefaultDataConverter(), codec)
	options.FailureConverter = temporal.NewDefaultFailureConverter(
		temporal.DefaultFailureConverterOptions{DataConverter: options.DataConverter})
	api, stop := w.embedWorker(options)
	defer stop()
	ctx := t.Context()
	own, err := dispatch.Dial(options, w.file("token"))
	require.NoError(t, err)
	defer own.Temporal.Close()
	c := starter.New(starter.Config{URL: api, Token: w.file("token"), Temporal: own.Temporal})

	_, err = c.Create(ctx, "web", sandbox.Spec{Agent: sandbox.Agent{Name: sandbox.Scripted}}, starter.RequestID("first"))
	require.NoError(t, err)
	reply, err := c.Prompt(ctx, sandbox.Ref{Sandbox: "web"}, "!sleep 9; echo past the patience")
	require.NoError(t, err)
	require.Equal(t, "past the patience", reply.Reply)
	_, err = c.Stop(ctx, "web")
	require.NoError(t, err)
	var steps []string
	observer := starter.Observer{Step: func(step starter.Step) { steps = append(steps, step.Label) }}
	_, err = c.Prompt(ctx, sandbox.Ref{Sandbox: "web"}, "hello", starter.Observe(observer))
	require.NoError(t, err)
	require.Contains(t, steps, "Starting", "the steps of the resume that the prompt waits for")
	_, err = c.Restart(ctx, "web", starter.RequestID("first"))
	require.Equal(t, sandbox.CodeConflict, sandbox.CodeOf(err))
	_, err = c.Restart(ctx, "absent")
	require.Equal(t, sandbox.CodeNotFound, sandbox.CodeOf(err))
}

// A Temporal that shares its disk with a large restore is this slow.
func TestAStepOutlastsHeartbeatsThatAreAnsweredSlowly(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	address := w.start("--no-worker").address
	options := temporalOptions(address, beforeEachCall(func(ctx context.Context, method string, _ any) error {
		if method == workflowservice.WorkflowService_RecordActivityTaskHeartbeat_FullMethodName {
			select {
			case <-time.After(2 * time.Second):
			case <-ctx.Done():
			}
		}
		return nil
	}))
	_, stop := w.embedWorker(options)
	defer stop()

	w.create("web", w.script("sleep 6"), "--request-id", "slow")
	for _, event := range w.history(w.temporal(), "respawn/web/slow", "").GetEvents() {
		attempt := event.GetActivityTaskStartedEventAttributes().GetAttempt()
		require.LessOrEqual(t, attempt, int32(1), "a step was started again")
	}
}

func TestAStepThatEndsForLackOfTemporalSaysSo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	var failure atomic.Pointer[failurepb.Failure]
	address := w.start("--no-worker").address
	options := temporalOptions(address, beforeEachCall(func(_ context.Context, _ string, in any) error {
		switch request := in.(type) {
		case *workflowservice.RespondActivityTaskFailedRequest:
			failure.CompareAndSwap(nil, request.GetFailure())
		case *workflowservice.RecordActivityTaskHeartbeatRequest:
			if failure.Load() == nil {
				return status.Error(codes.Unavailable, "no route to the cluster")
			}
		}
		return nil
	}))
	_, stop := w.embedWorker(options)
	defer stop()

	w.create("web", w.script("sleep 6"))
	require.Contains(t, failure.Load().GetMessage(), "the worker lost touch with Temporal")
}
