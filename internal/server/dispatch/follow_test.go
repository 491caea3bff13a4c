package dispatch

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/failure/v1"
	"go.temporal.io/api/history/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// fakeTemporal has one workflow. Each read of its history gets the next of reads, and then breaks off.
type fakeTemporal struct {
	client.Client
	reads   [][]*history.HistoryEvent
	pending []*workflowpb.PendingActivityInfo
}

func (f *fakeTemporal) GetWorkflowHistory(
	context.Context, string, string, bool, enums.HistoryEventFilterType,
) client.HistoryEventIterator {
	read := &historyRead{events: f.reads[0]}
	f.reads = f.reads[1:]
	return read
}

func (f *fakeTemporal) DescribeWorkflowExecution(
	context.Context, string, string,
) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	return &workflowservice.DescribeWorkflowExecutionResponse{PendingActivities: f.pending}, nil
}

type historyRead struct{ events []*history.HistoryEvent }

func (r *historyRead) HasNext() bool { return true }

func (r *historyRead) Next() (*history.HistoryEvent, error) {
	if len(r.events) == 0 {
		return nil, errors.New("connection reset")
	}
	event := r.events[0]
	r.events = r.events[1:]
	return event, nil
}

func encode(t *testing.T, value any) *common.Payloads {
	t.Helper()
	payloads, err := converter.GetDefaultDataConverter().ToPayloads(value)
	require.NoError(t, err)
	return payloads
}

var (
	stop     = wire.Request{ID: "r1", Op: wire.Stop, Sandbox: "web"}
	stopping = wire.Step{Label: "Stopping"}
)

// historyOf is that of a request whose one step fails, and which ends all the same.
func historyOf(t *testing.T, request wire.Request) []*history.HistoryEvent {
	t.Helper()
	return []*history.HistoryEvent{{
		EventId:   1,
		EventType: enums.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED,
		Attributes: &history.HistoryEvent_WorkflowExecutionStartedEventAttributes{
			WorkflowExecutionStartedEventAttributes: &history.WorkflowExecutionStartedEventAttributes{
				Input: encode(t, wire.Input{Request: request}),
			},
		},
	}, {
		EventId:   2,
		EventType: enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED,
		Attributes: &history.HistoryEvent_ActivityTaskScheduledEventAttributes{
			ActivityTaskScheduledEventAttributes: &history.ActivityTaskScheduledEventAttributes{
				ActivityId: stopping.ActivityID(1),
			},
		},
	}, {
		EventId:   3,
		EventType: enums.EVENT_TYPE_ACTIVITY_TASK_FAILED,
		Attributes: &history.HistoryEvent_ActivityTaskFailedEventAttributes{
			ActivityTaskFailedEventAttributes: &history.ActivityTaskFailedEventAttributes{ScheduledEventId: 2},
		},
	}, {
		EventId:   4,
		EventType: enums.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED,
		Attributes: &history.HistoryEvent_WorkflowExecutionCompletedEventAttributes{
			WorkflowExecutionCompletedEventAttributes: &history.WorkflowExecutionCompletedEventAttributes{
				Result: encode(t, wire.Result{State: sandbox.Stopped}),
			},
		},
	}}
}

func TestEachStepIsReportedOnceThoughTheHistoryIsReadAgain(t *testing.T) {
	t.Parallel()
	events := historyOf(t, stop)
	c := Client{Temporal: &fakeTemporal{reads: [][]*history.HistoryEvent{events[:2], nil, events}}}

	var reported []Event
	result, err := c.Follow(t.Context(), stop, func(event Event) { reported = append(reported, event) })
	require.NoError(t, err)
	require.Equal(t, sandbox.Stopped, result.State)
	require.Equal(t, []Event{
		{WorkflowID: "respawn/web/r1", Seq: 2, Step: stopping},
		{WorkflowID: "respawn/web/r1", Seq: 3, Step: stopping, Ended: true, Failed: true},
	}, reported)
}

func TestAStepThatItsHostDoesNotTakeFailsOnlyIfItIsNotOfferedAgain(t *testing.T) {
	t.Parallel()
	events := historyOf(t, stop)
	started, offer, completed := events[0], events[1], events[3]
	offeredAt := func(seq int64) *history.HistoryEvent {
		return &history.HistoryEvent{EventId: seq, EventType: offer.GetEventType(), Attributes: offer.GetAttributes()}
	}
	notTakenAt := func(seq int64) *history.HistoryEvent {
		timeout := &failure.TimeoutFailureInfo{TimeoutType: enums.TIMEOUT_TYPE_SCHEDULE_TO_START}
		info := &failure.Failure_TimeoutFailureInfo{TimeoutFailureInfo: timeout}
		return &history.HistoryEvent{
			EventId:   seq,
			EventType: enums.EVENT_TYPE_ACTIVITY_TASK_TIMED_OUT,
			Attributes: &history.HistoryEvent_ActivityTaskTimedOutEventAttributes{
				ActivityTaskTimedOutEventAttributes: &history.ActivityTaskTimedOutEventAttributes{
					ScheduledEventId: seq - 1,
					Failure:          &failure.Failure{FailureInfo: info},
				},
			},
		}
	}
	read := []*history.HistoryEvent{started, offeredAt(2), notTakenAt(3), offeredAt(4), notTakenAt(5), completed}
	c := Client{Temporal: &fakeTemporal{reads: [][]*history.HistoryEvent{read}}}

	var reported []Event
	_, err := c.Follow(t.Context(), stop, func(event Event) { reported = append(reported, event) })
	require.NoError(t, err)
	require.Equal(t, []Event{
		{WorkflowID: "respawn/web/r1", Seq: 2, Step: stopping},
		{WorkflowID: "respawn/web/r1", Seq: 5, Step: stopping, Ended: true, Failed: true},
	}, reported)
}

func TestAWorkflowThatRunsAnotherRequestIsAConflict(t *testing.T) {
	t.Parallel()
	pause := wire.Request{ID: "r1", Op: wire.Pause, Sandbox: "web"}
	c := Client{Temporal: &fakeTemporal{reads: [][]*history.HistoryEvent{historyOf(t, pause)}}}
	_, err := c.Follow(t.Context(), stop, func(Event) { t.Error("a step of the other request was reported") })
	require.Equal(t, sandbox.CodeConflict, sandbox.CodeOf(err))
}

func TestDescribeHasWhatThePendingStepLastSaid(t *testing.T) {
	t.Parallel()
	activity := &workflowpb.PendingActivityInfo{ActivityId: stopping.ActivityID(1), HeartbeatDetails: encode(t, "40%")}
	c := Client{Temporal: &fakeTemporal{pending: []*workflowpb.PendingActivityInfo{activity}}}
	progress, err := c.Describe(t.Context(), "respawn/web/r1")
	require.NoError(t, err)
	require.Equal(t, Progress{Step: stopping, Detail: "40%"}, progress)
}
