package workflows_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/failure/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/workflows"
)

// box is the sandbox that a request is for, unless it names another.
const box = "web"

// stepTakes is how much of the workflow's time each activity takes.
const stepTakes = time.Second

// harness runs workflows against a [fake] in Temporal's time-skipping environment.
//
// It is an interceptor that runs each activity inside the workflow, on the workflow's clock. The
// environment would run them on goroutines and on the real clock, so steps that overlap would end in
// any order, and a turn could not last an hour.
type harness struct {
	interceptor.WorkerInterceptorBase
	*fake
	t *testing.T

	env      *testsuite.TestWorkflowEnvironment
	now      time.Time
	requests int
	hooks    map[string]func(*execution) error // by a step's label or its activity's name
	events   []event

	// What the latest run did.
	began      time.Time
	calls      []call
	executions []*execution
}

// call is an activity that a workflow asked for.
type call struct {
	activity string
	label    string
	input    []byte
}

// execution is an operation's workflow, as its caller sees it.
type execution struct {
	request    wire.Request
	start, end time.Duration // since the run began
	outcome    workflows.Outcome
	failure    *sandbox.Error
	ending     wire.Ending
	terminated bool
}

func newHarness(t *testing.T) *harness {
	t.Parallel()
	return &harness{
		fake:  newFake(),
		t:     t,
		now:   time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		hooks: map[string]func(*execution) error{},
	}
}

// noIdlePolicy lets an entity complete as soon as its requests are done.
var noIdlePolicy = sandbox.Idle{
	Pause: sandbox.Never, Stop: sandbox.Never, Recycle: sandbox.Never, Archive: sandbox.Never,
}

func createRequest() wire.Request {
	return wire.Request{Op: wire.Create, Change: &wire.Change{Spec: sandbox.Spec{Image: "old", Idle: noIdlePolicy}}}
}

func setRequest(spec sandbox.Spec) wire.Request {
	return wire.Request{Op: wire.Set, Change: &wire.Change{Spec: spec}}
}

// withSandbox returns a harness whose sandbox was created, and then went through some operations.
func withSandbox(t *testing.T, ops ...wire.Op) *harness {
	h := newHarness(t)
	h.mustRun(createRequest())
	for _, op := range ops {
		h.mustRun(wire.Request{Op: op})
	}
	return h
}

// fail makes the next step with a label, or the next activity with a name, fail with no effect.
func (h *harness) fail(step string) { h.failWith(step, sandbox.CodeFailed) }

func (h *harness) failSetup() { h.failWith(steps.RunSetup.Name, steps.CodeSetupFailed) }

func (h *harness) failWith(step string, code sandbox.Code) {
	h.hooks[step] = func(*execution) error { return wire.Final(code.Errorf("it broke")) }
}

// during calls f when a step next begins.
func (h *harness) during(step string, f func()) {
	h.hooks[step] = func(*execution) error {
		f()
		return nil
	}
}

func (h *harness) cancelDuring(step string) { h.during(step, func() { h.env.CancelWorkflow() }) }

func (h *harness) terminateDuring(step string) {
	h.hooks[step] = func(e *execution) error {
		e.terminated = true
		return nil
	}
}

func (h *harness) withDefaults(request wire.Request) wire.Request {
	h.requests++
	if request.ID == "" {
		request.ID = fmt.Sprint("request-", h.requests)
	}
	if request.Sandbox == "" {
		request.Sandbox = box
	}
	return request
}

func (h *harness) beginRun() {
	h.began = h.now
	h.calls = nil
	h.executions = nil
}

func (h *harness) newEnvironment() {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	h.env = suite.NewTestWorkflowEnvironment()
	h.env.SetStartTime(h.now)
	h.env.SetTestTimeout(time.Minute)
	h.env.SetWorkerOptions(worker.Options{
		Interceptors:             []interceptor.WorkerInterceptor{h},
		DeadlockDetectionTimeout: time.Minute,
	})
	workflows.Register(h.env)
}

// run runs one operation by itself, with no entity.
func (h *harness) run(request wire.Request) *execution {
	h.t.Helper()
	h.beginRun()
	h.newEnvironment()
	h.env.ExecuteWorkflow(string(request.Op), wire.Input{Request: h.withDefaults(request)})
	h.now = h.env.Now()
	_, panicked := errors.AsType[*temporal.PanicError](h.env.GetWorkflowError())
	require.False(h.t, panicked, "%+v", h.env.GetWorkflowError())
	return h.executions[0]
}

func (h *harness) mustRun(request wire.Request) workflows.Outcome {
	h.t.Helper()
	ran := h.run(request)
	require.Nil(h.t, ran.failure)
	return ran.outcome
}

func (h *harness) mustFail(request wire.Request) *execution {
	h.t.Helper()
	ran := h.run(request)
	require.NotNil(h.t, ran.failure)
	return ran
}

// event is something that a test does while the entity runs.
type event struct {
	at   time.Duration
	do   func()
	done bool
}

// at has f called at a time after the start of the next [harness.runEntity].
func (h *harness) at(at time.Duration, f func()) { h.events = append(h.events, event{at: at, do: f}) }

// reply is what the entity answered to a request.
type reply struct {
	admission wire.Admission
	refusal   *sandbox.Error
}

// submit sends a request to the entity at a time. The reply is filled in then.
func (h *harness) submit(at time.Duration, request wire.Request) *reply {
	request = h.withDefaults(request)
	var got reply
	h.at(at, func() {
		h.env.UpdateWorkflow(wire.SubmitUpdate, "", &testsuite.TestUpdateCallback{
			OnAccept:   func() {},
			OnReject:   func(err error) { got.refusal = wire.Cause(err) },
			OnComplete: func(result any, _ error) { got.admission, _ = result.(wire.Admission) },
		}, request)
	})
	return &got
}

// agendaAt asks the entity for its agenda at a time. The agenda is filled in then.
func (h *harness) agendaAt(at time.Duration) *wire.Agenda {
	var agenda wire.Agenda
	h.at(at, func() {
		answer, err := h.env.QueryWorkflow(wire.AgendaQuery)
		if assert.NoError(h.t, err) {
			assert.NoError(h.t, answer.Get(&agenda))
		}
	})
	return &agenda
}

// runEntity runs the sandbox's entity until it completes, and returns the input of each run that it
// continued as.
func (h *harness) runEntity() (continued []workflows.EntityInput) {
	h.t.Helper()
	h.beginRun()
	in := workflows.EntityInput{Entity: wire.Entity{Name: box}}
	for {
		h.newEnvironment()
		h.env.SetWorkflowRunTimeout(72 * time.Hour)
		h.scheduleEvents()
		h.env.ExecuteWorkflow(wire.EntityWorkflow, in)
		h.now = h.env.Now()
		next, continues := errors.AsType[*workflow.ContinueAsNewError](h.env.GetWorkflowError())
		if !continues {
			break
		}
		in = workflows.EntityInput{}
		require.NoError(h.t, converter.GetDefaultDataConverter().FromPayloads(next.Input, &in))
		continued = append(continued, in)
	}
	require.NoError(h.t, h.env.GetWorkflowError())
	for _, e := range h.events {
		require.True(h.t, e.done, "the entity completed before the event at %s", e.at)
	}
	h.events = nil
	return continued
}

func (h *harness) scheduleEvents() {
	for i, e := range h.events {
		if e.done {
			continue
		}
		// Events at one time are a nanosecond apart, which keeps them in order.
		delay := h.began.Add(e.at).Sub(h.now) + time.Duration(i+1)
		h.env.RegisterDelayedCallback(func() {
			h.events[i].done = true
			e.do()
		}, delay)
	}
}

func (h *harness) record() records.Sandbox { return h.sandboxes[box] }

// execution returns the one workflow that ran for a request.
func (h *harness) execution(id string) *execution {
	h.t.Helper()
	found := slices.DeleteFunc(slices.Clone(h.executions), func(e *execution) bool { return e.request.ID != id })
	require.Len(h.t, found, 1, "workflows for request %s", id)
	return found[0]
}

// timeline lists the operations that ran, each with the minute in which it began and any unusual ending.
func (h *harness) timeline() (lines []string) {
	for _, e := range h.executions {
		line := fmt.Sprintf("%dm %s", int(e.start.Minutes()), e.request.Op)
		if e.terminated {
			line += " terminated"
		} else if e.ending != wire.Done {
			line += " " + string(e.ending)
		}
		lines = append(lines, line)
	}
	return lines
}

// labels lists the steps that were begun, in order.
func (h *harness) labels() (labels []string) {
	for _, c := range h.calls {
		labels = append(labels, c.label)
	}
	return labels
}

// undos lists the steps of the compensation, less the write that ends it.
func (h *harness) undos() (labels []string) {
	for _, c := range h.calls {
		if label, isUndo := strings.CutPrefix(c.label, "Undo - "); isUndo && c.activity != steps.Commit.Name {
			labels = append(labels, label)
		}
	}
	return labels
}

// inputOf returns the input of the first step with a label.
func inputOf[In any](h *harness, label string) (in In) {
	h.t.Helper()
	i := slices.Index(h.labels(), label)
	require.GreaterOrEqual(h.t, i, 0, "no step %q in %q", label, h.labels())
	require.NoError(h.t, json.Unmarshal(h.calls[i].input, &in))
	return in
}

// onHost lists the host's containers and volumes.
func (h *harness) onHost() []string {
	return slices.Concat(slices.Sorted(maps.Keys(h.containers)), slices.Sorted(maps.Keys(h.volumes)))
}

// assertSettled checks that the sandbox is in a state with no intent left, and that the host has what
// the record names and nothing else.
func (h *harness) assertSettled(state sandbox.State) {
	h.t.Helper()
	record := h.record()
	assert.Equal(h.t, state, record.State)
	assert.Nil(h.t, record.Intent)
	named := record.Current.Volumes()
	if record.Current.Container != "" {
		named = append(named, record.Current.Container)
	}
	assert.ElementsMatch(h.t, named, h.onHost())
	switch c := h.containers[record.Current.Container]; state {
	case sandbox.Running:
		assert.Equal(h.t, container{state: sandbox.Running, ready: true}, c)
	case sandbox.Paused, sandbox.Stopped:
		assert.Equal(h.t, state, c.state)
	default:
	}
}

// InterceptWorkflow implements [interceptor.WorkerInterceptor].
func (h *harness) InterceptWorkflow(
	_ workflow.Context, next interceptor.WorkflowInboundInterceptor,
) interceptor.WorkflowInboundInterceptor {
	in := &inbound{h: h, execution: &execution{}}
	in.Next = next
	return in
}

type inbound struct {
	interceptor.WorkflowInboundInterceptorBase
	h         *harness
	execution *execution
}

func (i *inbound) Init(next interceptor.WorkflowOutboundInterceptor) error {
	out := &outbound{h: i.h, execution: i.execution}
	out.Next = next
	return i.Next.Init(out)
}

func (i *inbound) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	// The environment gives a child the real time as its start, and gives every run the same id.
	info := workflow.GetInfo(ctx)
	info.WorkflowStartTime = workflow.Now(ctx)
	info.OriginalRunID = fmt.Sprint(info.WorkflowExecution.ID, info.WorkflowStartTime.UnixNano())

	if len(in.Args) == 1 {
		if input, isOperation := in.Args[0].(wire.Input); isOperation {
			i.execution.request = input.Request
			return i.runOperation(ctx, in)
		}
	}
	return i.Next.ExecuteWorkflow(ctx, in)
}

// runOperation notes how an operation ends. The environment cannot terminate a workflow, so this does
// that by returning while the operation's code is still blocked.
func (i *inbound) runOperation(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (result any, err error) {
	e := i.execution
	e.start = workflow.Now(ctx).Sub(i.h.began)
	i.h.executions = append(i.h.executions, e)

	returned := false
	workflow.Go(ctx, func(ctx workflow.Context) {
		result, err = i.Next.ExecuteWorkflow(ctx, in)
		returned = true
	})
	waiting, _ := workflow.NewDisconnectedContext(ctx)
	_ = workflow.Await(waiting, func() bool { return returned || e.terminated })
	if e.terminated {
		err = temporal.GetDefaultFailureConverter().FailureToError(&failure.Failure{
			FailureInfo: &failure.Failure_TerminatedFailureInfo{TerminatedFailureInfo: &failure.TerminatedFailureInfo{}},
		})
	}

	e.end = workflow.Now(ctx).Sub(i.h.began)
	e.outcome, _ = result.(workflows.Outcome)
	if err != nil {
		e.failure = wire.Cause(serialized(err))
	}
	return result, err
}

// serialized returns an error as it is once it has been through Temporal.
func serialized(err error) error {
	failures := temporal.GetDefaultFailureConverter()
	return failures.FailureToError(failures.ErrorToFailure(err))
}

type outbound struct {
	interceptor.WorkflowOutboundInterceptorBase
	h         *harness
	execution *execution
}

func (o *outbound) UpsertTypedSearchAttributes(_ workflow.Context, updates ...temporal.SearchAttributeUpdate) error {
	ending, _ := temporal.NewSearchAttributes(updates...).GetKeyword(wire.OutcomeKey)
	o.execution.ending = wire.Ending(ending)
	return nil
}

func (o *outbound) ExecuteActivity(ctx workflow.Context, activity string, args ...any) workflow.Future {
	options := workflow.GetActivityOptions(ctx)
	return o.start(ctx, activity, wire.ParseStep(options.ActivityID).Label, options.TaskQueue, args[0])
}

func (o *outbound) ExecuteLocalActivity(ctx workflow.Context, activity string, args ...any) workflow.Future {
	return o.start(ctx, activity, workflow.GetLocalActivityOptions(ctx).Summary, "", args[0])
}

func (o *outbound) start(ctx workflow.Context, activity, label, queue string, in any) workflow.Future {
	input, err := json.Marshal(in)
	if err != nil {
		panic(err)
	}
	c := call{activity: activity, label: label, input: input}
	o.h.calls = append(o.h.calls, c)
	fault := o.runHook(c)

	future, settable := workflow.NewFuture(ctx)
	workflow.Go(ctx, func(ctx workflow.Context) {
		result, err := o.perform(ctx, c, queue, fault)
		if err != nil {
			settable.SetError(serialized(err))
			return
		}
		settable.Set(converter.GetDefaultDataConverter().ToPayloads(result))
	})
	return future
}

func (o *outbound) runHook(c call) error {
	for _, key := range []string{c.label, c.activity} {
		if hook := o.h.hooks[key]; hook != nil {
			delete(o.h.hooks, key)
			return hook(o.execution)
		}
	}
	return nil
}

func (o *outbound) perform(ctx workflow.Context, c call, queue string, fault error) (any, error) {
	if err := workflow.Sleep(ctx, stepTakes); err != nil {
		return nil, err
	}
	if fault != nil {
		return nil, fault
	}
	if queue == wire.HostQueue(o.h.lostHost) {
		return nil, temporal.NewTimeoutError(enums.TIMEOUT_TYPE_SCHEDULE_TO_START, nil)
	}
	return o.h.activities[c.activity](ctx, c.input)
}
