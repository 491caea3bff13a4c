package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"google.golang.org/grpc"

	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/workflows"
)

func (w *worker) dialTemporal() (_ dispatch.Client, err error) {
	if w.Temporal.HostPort == "" {
		if w.Temporal, err = envconfig.LoadDefaultClientOptions(); err != nil {
			return dispatch.Client{}, sandbox.CodeInvalid.Errorf("Temporal's configuration: %v", err)
		}
	}
	w.Temporal.HostPort, w.Temporal.Namespace = cmp.Or(w.Temporal.HostPort, client.DefaultHostPort), cmp.Or(w.Temporal.Namespace, client.DefaultNamespace)
	if w.Temporal.Logger == nil {
		w.Temporal.Logger = log.NewStructuredLogger(slog.New(quiet{w.Logger.Handler()}))
	}
	options := w.Temporal
	options.ConnectionOptions.DialOptions = append(
		[]grpc.DialOption{grpc.WithChainUnaryInterceptor(awaitHeartbeats)}, options.ConnectionOptions.DialOptions...)
	return dispatch.Dial(options, w.Token)
}

// quiet drops the SDK's chatter. A failed attempt at a step is only a warning.
type quiet struct{ slog.Handler }

func (q quiet) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && q.Handler.Enabled(ctx, level)
}

func (q quiet) WithAttrs(attrs []slog.Attr) slog.Handler { return quiet{q.Handler.WithAttrs(attrs)} }

func (q quiet) Handle(ctx context.Context, record slog.Record) error {
	if record.Message == "Activity error." {
		record.Level, record.Message = slog.LevelWarn, "a step failed"
	}
	return q.Handler.Handle(ctx, record)
}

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
	usable := func() error {
		_, err := w.host.Ops.Temporal.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: name + " = 'respawn'"})
		return err
	}
	err := usable()
	if _, unknown := errors.AsType[*serviceerror.InvalidArgument](err); !unknown {
		return err
	}
	_, err = w.host.Ops.Temporal.OperatorService().AddSearchAttributes(ctx, &operatorservice.AddSearchAttributesRequest{
		Namespace: w.Temporal.Namespace, SearchAttributes: map[string]enums.IndexedValueType{name: enums.INDEXED_VALUE_TYPE_KEYWORD},
	})
	if _, exists := errors.AsType[*serviceerror.AlreadyExists](err); err != nil && !exists {
		return fmt.Errorf("add the Keyword search attribute %s to namespace %s, as this worker may not: %w", name, w.Temporal.Namespace, err)
	}
	for usable() != nil && ctx.Err() == nil { // servers learn of it within seconds
		time.Sleep(200 * time.Millisecond)
	}
	return ctx.Err()
}

const sweepID = "respawn-sweep"

func (w *worker) scheduleSweep(ctx context.Context) error {
	schedules, spec := w.host.Ops.Temporal.ScheduleClient(), client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: w.SweepEvery}}}
	_, err := schedules.Create(ctx, client.ScheduleOptions{
		ID: sweepID, Spec: spec, Overlap: enums.SCHEDULE_OVERLAP_POLICY_SKIP, CatchupWindow: max(w.SweepEvery, 10*time.Second),
		Action: &client.ScheduleWorkflowAction{ID: sweepID, Workflow: workflows.Sweep, TaskQueue: wire.TaskQueue},
	})
	if !errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		return err
	}
	go func() { // reading a schedule waits on Temporal's own worker, which may be slow to start
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		err := schedules.GetHandle(ctx, sweepID).Update(ctx, client.ScheduleUpdateOptions{DoUpdate: func(in client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
			in.Description.Schedule.Spec = &spec
			return &client.ScheduleUpdate{Schedule: &in.Description.Schedule}, nil
		}})
		if err != nil {
			w.Logger.Debug("cannot update the sweep's schedule", "error", err)
		}
	}()
	return nil
}

// wakeEntities brings back the timers of sandboxes whose entities were lost or terminated.
func (w *worker) wakeEntities(ctx context.Context) {
	records, err := w.host.Store.All(ctx)
	for _, r := range records {
		idle := r.Settings.Spec.Idle
		settled := r.State == sandbox.Archived || (idle.Archive <= 0 && (r.State == sandbox.Recycled || (r.State == sandbox.Stopped && idle.Recycle <= 0)))
		if !settled || r.Intent != nil {
			err = errors.Join(err, w.host.Ops.WakeEntity(ctx, r.Name))
		}
	}
	if err != nil && ctx.Err() == nil {
		w.Logger.Warn("cannot wake every sandbox's entity", "error", err)
	}
}
