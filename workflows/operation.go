package workflows

import (
	"errors"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// operation is the state that every workflow for a sandbox has: its request, the records that it
// read, and its outcome.
//
// It can be ended from outside in two ways. One that is cancelled stops its work and cleans up. One
// that is abandoned, because its sandbox is being removed, does not even clean up.
type operation struct {
	runner
	in wire.Input
	// cleanupCtx outlives a cancellation, and ends only when the operation is abandoned.
	cleanupCtx workflow.Context

	loaded steps.LoadResult
	// foundSandbox says that there was a sandbox of the name, which the request's token may use.
	foundSandbox bool
	// record is the sandbox as the operation will leave it.
	record records.Sandbox
	// stamp is that of the operation's latest write.
	stamp records.Stamp
	// outcome is a pointer so that steps which run in parallel share it; see [saga.inParallel].
	outcome *Outcome
	// hasOutcomeAttribute says whether the namespace has [wire.OutcomeKey]. It is nil until the
	// records have been read.
	hasOutcomeAttribute *bool
	undoFailed          bool
	// requestCount numbers the requests that the operation makes of entities; see [operation.request].
	requestCount int
}

// removedMeanwhile is the message of an operation that was abandoned.
const removedMeanwhile = "the sandbox was removed meanwhile"

// runOperation sets an operation up, runs body, and turns what that returns into the workflow's result.
func runOperation(ctx workflow.Context, in wire.Input, body func(*operation) error) (Outcome, error) {
	if err := serveDigest(ctx, in); err != nil {
		return Outcome{}, err
	}
	if in.Withdrawn != "" {
		return Outcome{}, endWith(ctx, wire.Final(sandbox.CodeCancelled.Errorf("%s", in.Withdrawn)))
	}
	o := newOperation(ctx, in)
	failure := o.publicFailure(body(o))

	ending := endingOf(o.outcome.Result, failure)
	if o.undoFailed {
		ending = wire.UndoFailed
	}
	recordEnding(ctx, ending, o.hasOutcomeAttribute)

	if failure == nil {
		return *o.outcome, nil
	}
	if failure.Code == sandbox.CodeCancelled && ctx.Err() != nil && !o.abandoned() {
		return Outcome{}, temporal.NewCanceledError(*failure)
	}
	return Outcome{}, wire.Final(failure)
}

func newOperation(ctx workflow.Context, in wire.Input) *operation {
	workCtx, cancelWork := workflow.WithCancel(ctx)
	cleanupCtx, cancelCleanup := workflow.NewDisconnectedContext(ctx)
	workflow.Go(cleanupCtx, func(ctx workflow.Context) {
		workflow.GetSignalChannel(ctx, wire.AbandonSignal).Receive(ctx, nil)
		cancelWork()
		cancelCleanup()
	})
	o := &operation{runner: newRunner(workCtx), in: in, cleanupCtx: cleanupCtx, outcome: &Outcome{}}
	o.stamp.Epoch = o.startedAt().UnixMicro()
	return o
}

// serveDigest lets a client that cannot read the workflow's input tell which request it runs.
func serveDigest(ctx workflow.Context, in wire.Input) error {
	return workflow.SetQueryHandler(ctx, wire.DigestQuery, func() (string, error) { return in.Digest(), nil })
}

// publicFailure returns the failure that a client gets, or nil if the operation succeeded.
func (o *operation) publicFailure(err error) *sandbox.Error {
	if err == nil || errors.Is(err, errDone) {
		return nil
	}
	failure := sandbox.Public(err)
	if o.abandoned() {
		return &sandbox.Error{Code: sandbox.CodeCancelled, Message: removedMeanwhile, Step: failure.Step}
	}
	return failure
}

func (o *operation) abandoned() bool { return o.cleanupCtx.Err() != nil }

// runToCompletion makes the steps that follow outlast a cancellation, and an outage of about an hour.
func (o *operation) runToCompletion() {
	o.ctx = o.cleanupCtx
	o.attempts = persistentAttempts
}

func (o *operation) now() time.Time { return workflow.Now(o.ctx).UTC() }

func (o *operation) startedAt() time.Time { return workflow.GetInfo(o.ctx).WorkflowStartTime.UTC() }

// uniqueID is the same whenever this run asks for it, and no other run has it.
func (o *operation) uniqueID() uuid.UUID {
	return uuid.NewSHA1(uuid.NameSpaceOID, []byte(workflow.GetInfo(o.ctx).OriginalRunID))
}

// onHost returns a step for work on the host that has the sandbox.
func (o *operation) onHost(label string) step { return o.on(o.record.Current.Host, label) }

// askEntity has the entity do something, and waits for its answer.
func (o *operation) askEntity(ask wire.Ask) (wire.Answer, error) {
	entity := workflow.GetInfo(o.ctx).ParentWorkflowExecution
	ask.Request = o.in.ID
	ask.OwnsSandbox = o.in.IsLimited() && o.foundSandbox
	sent := workflow.SignalExternalWorkflow(o.ctx, entity.ID, entity.RunID, wire.AskSignal, ask)
	if err := sent.Get(o.ctx, nil); err != nil {
		if o.ctx.Err() != nil {
			return wire.Answer{}, wire.Cause(o.ctx.Err())
		}
		return wire.Answer{}, sandbox.CodeCancelled.Errorf("the sandbox's entity workflow has ended")
	}

	answers := workflow.GetSignalChannel(o.ctx, wire.AnswerSignal)
	if err := workflow.Await(o.ctx, func() bool { return answers.Len() > 0 }); err != nil {
		return wire.Answer{}, wire.Cause(err)
	}
	var answer wire.Answer
	answers.ReceiveAsync(&answer)
	return answer, nil
}
