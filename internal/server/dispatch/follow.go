package dispatch

import (
	"context"
	"errors"
	"io"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Event says that a step of a workflow has begun or ended.
type Event struct {
	WorkflowID string
	Step       wire.Step
	Ended      bool
	Failed     bool
}

// Queued is the step of a request whose turn has not come.
var Queued = wire.Step{Label: "Waiting for earlier requests"}

// Follow reports the steps of a request that was submitted, from the first, and returns its result.
// An error that is no [sandbox.Error] says nothing of the request, and Temporal cannot be reached.
func (c Client) Follow(ctx context.Context, request wire.Request, report func(Event)) (wire.Result, error) {
	f := &follower{Client: c, id: request.WorkflowID(), request: &request, report: report}
	return f.follow(ctx)
}

// Result waits for the result of a workflow that has started.
func (c Client) Result(ctx context.Context, workflowID string) (result wire.Result, err error) {
	err = c.Temporal.GetWorkflow(ctx, workflowID, "").Get(ctx, &result)
	if _, ended := errors.AsType[*temporal.WorkflowExecutionError](err); ended {
		return result, wire.Cause(err)
	}
	return result, err
}

type follower struct {
	Client
	id string
	// request is nil for a workflow that another one waits for.
	request *wire.Request
	report  func(Event)

	seen  int64
	steps map[int64]wire.Step
	// stopNested ends the following of the resume that this workflow waits for.
	stopNested func()
}

func (f *follower) follow(ctx context.Context) (wire.Result, error) {
	f.steps, f.stopNested = map[int64]wire.Step{}, func() {}
	defer func() { f.stopNested() }()
	resubmit := time.Now().Add(2 * time.Second)
	for again := (pace.Backoff{Longest: 250 * time.Millisecond}); ; {
		result, err := f.read(ctx)
		if err == nil || sandbox.CodeOf(err) != "" {
			return result, err
		}
		// A queue goes with an entity that is terminated, so a request that waits is submitted again.
		if isNotFound(err) && f.request != nil && time.Now().After(resubmit) {
			f.report(Event{WorkflowID: f.id, Step: Queued})
			if _, err := f.Submit(ctx, *f.request); sandbox.CodeOf(err) != "" {
				return wire.Result{}, err
			}
			resubmit = time.Now().Add(5 * time.Second)
		}
		if err := again.Sleep(ctx); err != nil {
			return wire.Result{}, err
		}
	}
}

// read follows the history to its end.
func (f *follower) read(ctx context.Context) (result wire.Result, err error) {
	// A client with a payload codec stores what this converter cannot read. Then the client itself is
	// asked, which takes more calls.
	payloads := converter.GetDefaultDataConverter()
	for events := f.Temporal.GetWorkflowHistory(ctx, f.id, "", true, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return result, err
		}
		switch attributes := event.GetAttributes().(type) {
		case *history.HistoryEvent_WorkflowExecutionStartedEventAttributes:
			var in wire.Input
			readable := payloads.FromPayloads(attributes.WorkflowExecutionStartedEventAttributes.GetInput(), &in) == nil
			if err := f.checkDigest(ctx, in, readable); err != nil {
				return result, err
			}
		case *history.HistoryEvent_WorkflowExecutionCompletedEventAttributes:
			if payloads.FromPayloads(attributes.WorkflowExecutionCompletedEventAttributes.GetResult(), &result) != nil {
				return f.Result(ctx, f.id)
			}
			return result, nil
		case *history.HistoryEvent_WorkflowExecutionFailedEventAttributes, *history.HistoryEvent_WorkflowExecutionCanceledEventAttributes,
			*history.HistoryEvent_WorkflowExecutionTerminatedEventAttributes, *history.HistoryEvent_WorkflowExecutionTimedOutEventAttributes:
			return f.Result(ctx, f.id)
		}
		if event.GetEventId() > f.seen {
			f.seen = event.GetEventId()
			f.note(ctx, event)
		}
	}
	return result, io.ErrUnexpectedEOF
}

// checkDigest fails if the workflow runs another request with the same id.
func (f *follower) checkDigest(ctx context.Context, in wire.Input, readable bool) error {
	if f.request == nil {
		return nil
	}
	digest := in.Digest()
	if !readable {
		answer, err := f.Temporal.QueryWorkflow(ctx, f.id, "", wire.DigestQuery)
		if err != nil {
			return err
		}
		if err := answer.Get(&digest); err != nil {
			return sandbox.CodeInvalid.Errorf("this client cannot read Temporal's payloads; give it the worker's codec: %v", err)
		}
	}
	if digest != f.request.Digest() {
		return f.request.ErrReused()
	}
	return nil
}

func (f *follower) note(ctx context.Context, event *history.HistoryEvent) {
	if scheduled := event.GetActivityTaskScheduledEventAttributes(); scheduled != nil {
		f.stopNested()
		f.steps[event.GetEventId()] = wire.ParseStep(scheduled.GetActivityId())
		f.report(Event{WorkflowID: f.id, Step: f.steps[event.GetEventId()]})
	}
	ended := max(
		event.GetActivityTaskCompletedEventAttributes().GetScheduledEventId(), event.GetActivityTaskFailedEventAttributes().GetScheduledEventId(),
		event.GetActivityTaskTimedOutEventAttributes().GetScheduledEventId(), event.GetActivityTaskCanceledEventAttributes().GetScheduledEventId(),
	)
	if step, began := f.steps[ended]; began {
		f.report(Event{WorkflowID: f.id, Step: step, Ended: true, Failed: event.GetActivityTaskCompletedEventAttributes() == nil})
	}
	var ask wire.Ask
	signal := event.GetSignalExternalWorkflowExecutionInitiatedEventAttributes()
	if signal.GetSignalName() == wire.AskSignal && converter.GetDefaultDataConverter().FromPayloads(signal.GetInput(), &ask) == nil && ask.For == wire.Wake {
		f.followNested(ctx, wire.Shorten(signal.GetWorkflowExecution().GetWorkflowId()+"/"+ask.Resume))
	}
}

func (f *follower) followNested(ctx context.Context, workflowID string) {
	f.stopNested()
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	f.stopNested = func() {
		select {
		case <-done:
		case <-time.After(200 * time.Millisecond): // it has ended, and its last steps are on their way
		}
		cancel()
		<-done
	}
	go func() {
		defer close(done)
		_, _ = (&follower{Client: f.Client, id: workflowID, report: f.report}).follow(ctx) // the outer workflow gets its outcome
	}()
}
