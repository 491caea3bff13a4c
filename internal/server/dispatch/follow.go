package dispatch

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/temporal"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Event says that a step of a workflow has begun or ended.
type Event struct {
	WorkflowID string
	// Seq is the event's place in the workflow's history. It is 0 for the step [Queued].
	Seq    int64
	Step   wire.Step
	Ended  bool
	Failed bool
}

// Queued is the step of a request that waits behind others.
var Queued = wire.Step{Label: api.StepQueued}

const (
	// startGrace is how long a request may have no workflow before it counts as queued.
	startGrace = 2 * time.Second
	// resubmitEvery is how often a queued request is submitted again.
	resubmitEvery = 5 * time.Second
)

// Follow reports the steps of a request that was submitted, from the first, and returns its result.
// It waits through an outage of Temporal, for as long as ctx lasts.
func (c Client) Follow(ctx context.Context, request wire.Request, report func(Event)) (wire.Result, error) {
	f := &follower{client: c, workflowID: request.WorkflowID(), request: &request, report: report}
	return f.follow(ctx)
}

// FollowWorkflow is [Client.Follow] for a workflow that has started, whichever request it runs.
func (c Client) FollowWorkflow(ctx context.Context, workflowID string, report func(Event)) (wire.Result, error) {
	f := &follower{client: c, workflowID: workflowID, report: report}
	return f.follow(ctx)
}

// Result waits for the result of a workflow that has started.
func (c Client) Result(ctx context.Context, workflowID string) (wire.Result, error) {
	var result wire.Result
	err := c.Temporal.GetWorkflow(ctx, workflowID, "").Get(ctx, &result)
	if _, failed := errors.AsType[*temporal.WorkflowExecutionError](err); failed {
		return result, wire.Cause(err)
	}
	return result, err
}

// follower reads one workflow's steps from its history.
type follower struct {
	client     Client
	workflowID string
	// request is nil if only the workflow's id is known.
	request *wire.Request
	report  func(Event)
	// endOnly waits for the result without reading the steps, which would take a call of Temporal for each.
	endOnly bool

	// lastSeq is that of the last event handled, since each try reads the history from its start.
	lastSeq int64
	// steps has each step that has begun, by the id of the event that scheduled it.
	steps map[int64]wire.Step
	// untaken has the ends of steps that their host did not take in time. Those are held back, since
	// the workflow offers such a step again unless the host is lost.
	untaken []Event
	// stopNested ends the following of the resume, or the other request, that this workflow waits for.
	stopNested func()
}

func (f *follower) follow(ctx context.Context) (wire.Result, error) {
	f.steps = map[int64]wire.Step{}
	f.stopNested = func() {}
	defer func() {
		f.stopNested()
		f.reportUntaken()
	}()

	resubmitAt := time.Now().Add(startGrace)
	backoff := pace.Backoff{Longest: 250 * time.Millisecond}
	for {
		result, err := f.readHistory(ctx)
		if err == nil || sandbox.CodeOf(err) != "" {
			return result, err
		}
		// An entity that is terminated takes its queue with it, so a request that waits is submitted again.
		if isNotFound(err) && f.request != nil && time.Now().After(resubmitAt) {
			f.report(Event{WorkflowID: f.workflowID, Step: Queued})
			if _, err := f.client.Submit(ctx, *f.request); sandbox.CodeOf(err) != "" {
				return wire.Result{}, err
			}
			resubmitAt = time.Now().Add(resubmitEvery)
		}
		if err := backoff.Sleep(ctx); err != nil {
			return wire.Result{}, err
		}
	}
}

// readHistory follows the history to its end. An error without a code says nothing of the request.
func (f *follower) readHistory(ctx context.Context) (wire.Result, error) {
	const longPoll = true
	events := f.client.Temporal.GetWorkflowHistory(
		ctx, f.workflowID, "", longPoll, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for events.HasNext() {
		event, err := events.Next()
		if err != nil {
			return wire.Result{}, err
		}
		switch event.GetEventType() {
		case enums.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED:
			if err := f.checkSameRequest(ctx, event); err != nil {
				return wire.Result{}, err
			}
			if f.endOnly {
				return f.client.Result(ctx, f.workflowID)
			}
		case enums.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED:
			return f.resultIn(ctx, event)
		case enums.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED, enums.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED,
			enums.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED, enums.EVENT_TYPE_WORKFLOW_EXECUTION_TIMED_OUT:
			return f.client.Result(ctx, f.workflowID)
		default:
			f.handle(ctx, event)
		}
	}
	return wire.Result{}, io.ErrUnexpectedEOF
}

// resultIn reads a result from the event that has it, which saves a call. A codec may need more than
// the payload to read one, and then the SDK is asked.
func (f *follower) resultIn(ctx context.Context, completed *history.HistoryEvent) (wire.Result, error) {
	var result wire.Result
	payloads := completed.GetWorkflowExecutionCompletedEventAttributes().GetResult()
	if f.client.payloads().FromPayloads(payloads, &result) != nil {
		return f.client.Result(ctx, f.workflowID)
	}
	return result, nil
}

// checkSameRequest fails if the workflow runs another request with the same id.
func (f *follower) checkSameRequest(ctx context.Context, started *history.HistoryEvent) error {
	if f.request == nil {
		return nil
	}
	digest, err := f.digestIn(ctx, started)
	if err != nil {
		return err
	}
	if digest != f.request.Digest() {
		return f.request.ErrReused()
	}
	return nil
}

// digestIn returns the digest of the workflow's input. If a codec cannot read that, the workflow is asked.
func (f *follower) digestIn(ctx context.Context, started *history.HistoryEvent) (string, error) {
	var in wire.Input
	if f.client.payloads().FromPayloads(started.GetWorkflowExecutionStartedEventAttributes().GetInput(), &in) == nil {
		return in.Digest(), nil
	}
	answer, err := f.client.Temporal.QueryWorkflow(ctx, f.workflowID, "", wire.DigestQuery)
	if err != nil {
		return "", err
	}
	var digest string
	if err := answer.Get(&digest); err != nil {
		return "", sandbox.CodeInvalid.Errorf("this worker cannot read Temporal's payloads; give all the same codec: %v", err)
	}
	return digest, nil
}

// handle reports the step that an event begins or ends, unless an earlier try has.
func (f *follower) handle(ctx context.Context, event *history.HistoryEvent) {
	seq := event.GetEventId()
	if seq <= f.lastSeq {
		return
	}
	f.lastSeq = seq
	endOf := func(scheduledSeq int64, failed bool) Event {
		return Event{WorkflowID: f.workflowID, Seq: seq, Step: f.steps[scheduledSeq], Ended: true, Failed: failed}
	}
	switch event.GetEventType() {
	case enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED:
		f.begin(ctx, seq, wire.ParseStep(event.GetActivityTaskScheduledEventAttributes().GetActivityId()))
	case enums.EVENT_TYPE_ACTIVITY_TASK_COMPLETED:
		f.end(endOf(event.GetActivityTaskCompletedEventAttributes().GetScheduledEventId(), false))
	case enums.EVENT_TYPE_ACTIVITY_TASK_FAILED:
		f.end(endOf(event.GetActivityTaskFailedEventAttributes().GetScheduledEventId(), true))
	case enums.EVENT_TYPE_ACTIVITY_TASK_TIMED_OUT:
		timedOut := event.GetActivityTaskTimedOutEventAttributes()
		end := endOf(timedOut.GetScheduledEventId(), true)
		if timedOut.GetFailure().GetTimeoutFailureInfo().GetTimeoutType() == enums.TIMEOUT_TYPE_SCHEDULE_TO_START {
			f.untaken = append(f.untaken, end)
		} else {
			f.end(end)
		}
	case enums.EVENT_TYPE_ACTIVITY_TASK_CANCELED:
		f.end(endOf(event.GetActivityTaskCanceledEventAttributes().GetScheduledEventId(), true))
	case enums.EVENT_TYPE_SIGNAL_EXTERNAL_WORKFLOW_EXECUTION_INITIATED:
		if resume := f.resumeAskedIn(event); resume != "" {
			f.followNested(ctx, resume)
		}
	default:
	}
}

// begin reports a step that is scheduled, unless it is an untaken one that is being offered again.
func (f *follower) begin(ctx context.Context, seq int64, step wire.Step) {
	f.stopNested()
	f.steps[seq] = step
	if step.Follows != "" {
		f.followNested(ctx, step.Follows)
		return
	}
	if i := slices.IndexFunc(f.untaken, func(end Event) bool { return end.Step == step }); i >= 0 {
		f.untaken = slices.Delete(f.untaken, i, i+1)
		return
	}
	f.reportUntaken()
	f.report(Event{WorkflowID: f.workflowID, Seq: seq, Step: step})
}

// end reports the end of a step, unless another workflow's steps were shown in its place.
func (f *follower) end(event Event) {
	if event.Step.Follows == "" {
		f.report(event)
	}
}

// reportUntaken reports as failed the steps that the workflow has gone on without.
func (f *follower) reportUntaken() {
	for _, end := range f.untaken {
		f.report(end)
	}
	f.untaken = nil
}

// resumeAskedIn returns the workflow id of the resume that a signal asks the entity for, or "" for another signal.
func (f *follower) resumeAskedIn(event *history.HistoryEvent) string {
	signal := event.GetSignalExternalWorkflowExecutionInitiatedEventAttributes()
	if signal.GetSignalName() != wire.AskSignal {
		return ""
	}
	var ask wire.Ask
	if f.client.payloads().FromPayloads(signal.GetInput(), &ask) != nil || ask.For != wire.Wake {
		return ""
	}
	return wire.Shorten(signal.GetWorkflowExecution().GetWorkflowId() + "/" + ask.Resume)
}

// followNested reports the steps of a request that this workflow waits for, as if they were its own.
func (f *follower) followNested(ctx context.Context, workflowID string) {
	f.stopNested()
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	f.stopNested = func() {
		// That request has ended by now, and its last steps are on their way.
		select {
		case <-done:
		case <-time.After(200 * time.Millisecond):
		}
		cancel()
		<-done
	}
	go func() {
		defer close(done)
		// The workflow that waits for it reports its outcome.
		_, _ = f.client.FollowWorkflow(ctx, workflowID, f.report)
	}()
}
