package testsuite_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	temporalworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/worker"
)

// The fault points live here, in an interceptor that the shipped binary does not have. The test
// binary runs as a worker that asks the test what to do before and after every activity.

const hookVariable = "RESPAWN_TEST_HOOK"

// point is the moment before or after the effect of an activity.
type point struct {
	Workflow, WorkflowID, Activity, ActivityID string
	After, Local                               bool
	Token                                      []byte
}

func (p point) label() string { return wire.ParseStep(p.ActivityID).Label }

func (p point) String() string {
	name := p.label()
	if p.Local {
		name = p.Activity + " " + p.ActivityID
	}
	return map[bool]string{false: "before ", true: "after "}[p.After] + name
}

type verdict string

const (
	goOn      verdict = ""
	failFinal verdict = "fail"
	failOnce  verdict = "hiccup"
	// strand fails the activity as a runtime does that cannot give a container its volumes.
	strand verdict = "strand"
	// awaitCancel holds the activity until its workflow has cancelled it.
	awaitCancel verdict = "await"
)

func runHookedWorker() {
	// This spares each of the many workers a hash of the test binary.
	temporalworker.SetBinaryChecksum("hooked")
	err := worker.Run(context.Background(), worker.Config{
		Runtime:      worker.Runtime(os.Getenv("RESPAWN_RUNTIME")),
		Guest:        os.Getenv("RESPAWN_GUEST"),
		Host:         "local",
		NoOverlays:   os.Getenv("RESPAWN_NO_OVERLAYS") == "true",
		SweepEvery:   sweepEvery,
		Interceptors: []interceptor.WorkerInterceptor{&hooks{}},
		Ready:        func(string) { fmt.Println("ready") },
	})
	fmt.Fprintln(os.Stderr, err)
}

type hooks struct {
	interceptor.WorkerInterceptorBase
}

func (*hooks) InterceptActivity(
	_ context.Context, next interceptor.ActivityInboundInterceptor,
) interceptor.ActivityInboundInterceptor {
	return &hookedActivity{interceptor.ActivityInboundInterceptorBase{Next: next}}
}

type hookedActivity struct {
	interceptor.ActivityInboundInterceptorBase
}

func (h *hookedActivity) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	if err := consult(ctx, false); err != nil {
		return nil, err
	}
	result, err := h.Next.ExecuteActivity(ctx, in)
	return result, cmp.Or(consult(ctx, true), err)
}

func consult(ctx context.Context, after bool) error {
	info := activity.GetInfo(ctx)
	body, _ := json.Marshal(point{
		Workflow:   info.WorkflowType.Name,
		WorkflowID: info.WorkflowExecution.ID,
		Activity:   info.ActivityType.Name,
		ActivityID: info.ActivityID,
		After:      after,
		Local:      info.IsLocalActivity,
		Token:      info.TaskToken,
	})
	//nolint:noctx // The hook is asked after a cancellation too.
	response, err := http.Post(os.Getenv(hookVariable), "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	said, _ := io.ReadAll(response.Body)
	switch verdict(said) {
	case failFinal:
		return sandbox.CodeFailed.Errorf("injected failure")
	case strand:
		return records.CodeStranded.Errorf("its node is drained")
	case failOnce:
		return errors.New("injected hiccup")
	case awaitCancel:
		<-ctx.Done()
		return ctx.Err()
	case goOn:
	}
	return nil
}

// InterceptWorkflow shortens the wait for a workflow task that died with its worker.
func (*hooks) InterceptWorkflow(
	_ workflow.Context, next interceptor.WorkflowInboundInterceptor,
) interceptor.WorkflowInboundInterceptor {
	return &hurried{interceptor.WorkflowInboundInterceptorBase{Next: next}}
}

type hurried struct {
	interceptor.WorkflowInboundInterceptorBase
}

func (h *hurried) Init(next interceptor.WorkflowOutboundInterceptor) error {
	return h.Next.Init(&hurriedChildren{interceptor.WorkflowOutboundInterceptorBase{Next: next}})
}

type hurriedChildren struct {
	interceptor.WorkflowOutboundInterceptorBase
}

func (h *hurriedChildren) ExecuteChildWorkflow(
	ctx workflow.Context, name string, args ...any,
) workflow.ChildWorkflowFuture {
	return h.Next.ExecuteChildWorkflow(workflow.WithWorkflowTaskTimeout(ctx, 2*time.Second), name, args...)
}

// hooked is a world whose worker consults a hook.
type hooked struct {
	*world
	cluster client.Client
	hook    atomic.Pointer[func(point) verdict]
	url     string
	// noOverlays holds for the next worker that is started.
	noOverlays atomic.Bool

	mu     sync.Mutex
	worker *process
}

func withHooks(t *testing.T, engine testenv.Engine) *hooked {
	t.Helper()
	h := &hooked{world: newWorld(t, engine).start("--no-worker")}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var p point
		if hook := h.hook.Load(); json.NewDecoder(r.Body).Decode(&p) == nil && hook != nil {
			_, _ = io.WriteString(w, string((*hook)(p)))
		}
	}))
	t.Cleanup(server.Close)
	h.url, h.cluster = server.URL, h.temporal()
	h.replaceWorker()
	t.Cleanup(func() { h.on(nil) })
	return h
}

func (h *hooked) on(hook func(point) verdict) {
	if hook == nil {
		h.hook.Store(nil)
	} else {
		h.hook.Store(&hook)
	}
}

// replaceWorker kills the worker with SIGKILL, and starts another.
func (h *hooked) replaceWorker() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.worker != nil {
		h.worker.end(syscall.SIGKILL)
	}
	h.worker, _ = h.spawn(append(slices.Clone(h.env),
		hookVariable+"="+h.url,
		"TEMPORAL_ADDRESS="+h.address,
		fmt.Sprint("RESPAWN_NO_OVERLAYS=", h.noOverlays.Load()),
	), os.Args[0])
}

// crashAt kills the worker at a point. It then fails the attempt, as Temporal would after the heartbeat timeout.
func (h *hooked) crashAt(p point) {
	h.replaceWorker()
	if !p.Local {
		_ = h.cluster.CompleteActivity(context.Background(), p.Token, nil, errors.New("the worker was killed"))
	}
}

// once returns a hook that gives a verdict at the first point of a workflow that matches.
func once(workflow string, matches func(point) bool, decide func(point) verdict) func(point) verdict {
	var done atomic.Bool
	return func(p point) verdict {
		if p.Workflow == workflow && matches(p) && done.CompareAndSwap(false, true) {
			return decide(p)
		}
		return goOn
	}
}

func at(name string) func(point) bool { return func(p point) bool { return p.String() == name } }

func always(v verdict) func(point) verdict { return func(point) verdict { return v } }
