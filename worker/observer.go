package worker

import (
	"log/slog"
	"time"

	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/workflows"
)

// observer logs and counts each operation once, when it ends.
type observer struct {
	interceptor.WorkerInterceptorBase
	log     *slog.Logger
	metrics *metrics
}

func (o *observer) InterceptWorkflow(
	_ workflow.Context, next interceptor.WorkflowInboundInterceptor,
) interceptor.WorkflowInboundInterceptor {
	base := interceptor.WorkflowInboundInterceptorBase{Next: next}
	return &observedWorkflow{WorkflowInboundInterceptorBase: base, observer: o}
}

type observedWorkflow struct {
	interceptor.WorkflowInboundInterceptorBase
	observer *observer
}

func (o *observedWorkflow) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	result, err := o.Next.ExecuteWorkflow(ctx, in)
	if outcome, isOperation := result.(workflows.Outcome); isOperation && !workflow.IsReplaying(ctx) {
		o.observer.record(workflow.GetInfo(ctx), outcome.Result, err)
	}
	return result, err
}

func (o *observer) record(info *workflow.Info, result wire.Result, err error) {
	op := info.WorkflowType.Name
	took := time.Since(info.WorkflowStartTime)
	failure := result.Failure
	if err != nil {
		failure = wire.Cause(err)
	}

	log := o.log.With("operation", op, "workflow_id", info.WorkflowExecution.ID, "took", took.Round(time.Millisecond))
	outcome := "ok"
	if failure == nil {
		log.Info("operation done")
	} else {
		outcome = string(failure.Code)
		log.Warn("operation failed",
			"code", failure.Code, "step", failure.Step, "compensated", failure.Compensated, "error", failure.Message)
	}

	o.metrics.operations.WithLabelValues(op, outcome).Observe(took.Seconds())
	switch {
	case failure != nil && failure.Compensated:
		o.metrics.compensations.WithLabelValues(op).Inc()
	case result.Memory != "" && wire.Op(op) == wire.Turn:
		o.metrics.turns.WithLabelValues(string(result.Memory)).Inc()
	case result.Memory != "":
		o.metrics.loads.WithLabelValues(string(result.Memory)).Inc()
	}
}
