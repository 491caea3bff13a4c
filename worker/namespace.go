package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/workflows"
)

// prepareNamespace adds the search attributes and the sweep's schedule.
func (w *worker) prepareNamespace(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := w.addSearchAttribute(ctx, wire.SandboxAttribute); err != nil {
		return err
	}
	if err := w.scheduleSweep(ctx); err != nil {
		return err
	}
	err := w.addSearchAttribute(ctx, wire.OutcomeAttribute)
	w.recordsOutcomes = err == nil
	if err != nil {
		w.Logger.Warn("workflows cannot be filtered by their outcome", "error", err)
	}
	return nil
}

func (w *worker) addSearchAttribute(ctx context.Context, name string) error {
	// A query needs fewer rights than a listing of the attributes does.
	tryQuery := func() error {
		count := &workflowservice.CountWorkflowExecutionsRequest{Query: name + " = 'respawn'"}
		_, err := w.dispatch.Temporal.CountWorkflow(ctx, count)
		return err
	}
	err := tryQuery()
	if _, unknown := errors.AsType[*serviceerror.InvalidArgument](err); !unknown {
		return err
	}
	_, err = w.dispatch.Temporal.OperatorService().AddSearchAttributes(ctx, &operatorservice.AddSearchAttributesRequest{
		Namespace:        w.Temporal.Namespace,
		SearchAttributes: map[string]enums.IndexedValueType{name: enums.INDEXED_VALUE_TYPE_KEYWORD},
	})
	if _, exists := errors.AsType[*serviceerror.AlreadyExists](err); err != nil && !exists {
		return fmt.Errorf("add the Keyword search attribute %s to namespace %s, as this worker may not: %w",
			name, w.Temporal.Namespace, err)
	}
	// Temporal's servers learn of a new attribute within seconds.
	for tryQuery() != nil && ctx.Err() == nil {
		time.Sleep(200 * time.Millisecond)
	}
	return ctx.Err()
}

const sweepID = "respawn-sweep"

func (w *worker) scheduleSweep(ctx context.Context) error {
	spec := client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: w.SweepEvery}}}
	_, err := w.dispatch.Temporal.ScheduleClient().Create(ctx, client.ScheduleOptions{
		ID:            sweepID,
		Spec:          spec,
		Overlap:       enums.SCHEDULE_OVERLAP_POLICY_SKIP,
		CatchupWindow: max(w.SweepEvery, 10*time.Second),
		Action:        &client.ScheduleWorkflowAction{ID: sweepID, Workflow: workflows.Sweep, TaskQueue: wire.TaskQueue},
	})
	if !errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		return err
	}
	// Reading a schedule waits on Temporal's own worker, which may be slow to start.
	go w.updateSweepSchedule(context.WithoutCancel(ctx), spec)
	return nil
}

func (w *worker) updateSweepSchedule(ctx context.Context, spec client.ScheduleSpec) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	withSpec := func(in client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
		in.Description.Schedule.Spec = &spec
		return &client.ScheduleUpdate{Schedule: &in.Description.Schedule}, nil
	}
	schedule := w.dispatch.Temporal.ScheduleClient().GetHandle(ctx, sweepID)
	if err := schedule.Update(ctx, client.ScheduleUpdateOptions{DoUpdate: withSpec}); err != nil {
		w.Logger.Debug("cannot update the sweep's schedule", "error", err)
	}
}

// wakeEntities brings back the timers of sandboxes whose entities were lost or terminated.
func (w *worker) wakeEntities(ctx context.Context) {
	sandboxes, err := w.store.Sandboxes(ctx)
	for _, record := range sandboxes {
		if needsEntity(record) {
			err = errors.Join(err, w.dispatch.WakeEntity(ctx, record.Name))
		}
	}
	if err != nil && ctx.Err() == nil {
		w.Logger.Warn("cannot wake every sandbox's entity", "error", err)
	}
}

// needsEntity reports whether a sandbox may have a timer to run, or an operation to repair.
func needsEntity(record records.Sandbox) bool {
	if record.Intent != nil {
		return true
	}
	switch record.State {
	case sandbox.Stopped, sandbox.Recycled, sandbox.Archived:
		return record.Settings.Spec.Idle.Next(record.State, record.ActiveAt) != nil
	default:
		return true
	}
}
