package workflows

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// operation is what every workflow under an entity has: its request, the records that it read, and its outcome.
type operation struct {
	runner
	in wire.Input
	// lasting outlives a cancellation, and ends only when the operation is abandoned.
	lasting workflow.Context

	loaded steps.LoadResult
	// record is the sandbox as the operation will leave it.
	record records.Sandbox
	stamp  records.Stamp
	// outcome is shared with the copies that steps aside work on; see [saga.meanwhile].
	outcome *Outcome
	// recordsOutcomes is nil until the record has been read.
	recordsOutcomes *bool
	undoFailed      bool
}

// errDone ends an operation early, with success.
var errDone = errors.New("done")

// run gives an operation its life and reports its end.
func run(ctx workflow.Context, in wire.Input, body func(*operation) error) (Outcome, error) {
	if err := serveDigest(ctx, in); err != nil {
		return Outcome{}, err
	}
	if in.Withdrawn != "" {
		return Outcome{}, ended(ctx, wire.Final(sandbox.CodeCancelled.Errorf("%s", in.Withdrawn)))
	}
	working, cancel := workflow.WithCancel(ctx)
	lasting, abandon := workflow.NewDisconnectedContext(ctx)
	workflow.Go(lasting, func(ctx workflow.Context) {
		workflow.GetSignalChannel(ctx, wire.AbandonSignal).Receive(ctx, nil)
		cancel()
		abandon()
	})
	o := &operation{runner: newRunner(working), in: in, lasting: lasting, outcome: &Outcome{}}
	o.stamp.Epoch = o.started().UnixMicro()

	failure := o.failureOf(body(o))
	ending := endingOf(o.outcome.Result, failure)
	if o.undoFailed {
		ending = wire.UndoFailed
	}
	recordEnding(ctx, ending, o.recordsOutcomes)
	switch {
	case failure == nil:
		return *o.outcome, nil
	case failure.Code == sandbox.CodeCancelled && ctx.Err() != nil && !o.abandoned():
		return Outcome{}, temporal.NewCanceledError(*failure)
	}
	return Outcome{}, wire.Final(failure)
}

// serveDigest lets a client that cannot read the workflow's input tell which request it runs.
func serveDigest(ctx workflow.Context, in wire.Input) error {
	return workflow.SetQueryHandler(ctx, wire.DigestQuery, func() (string, error) { return in.Digest(), nil })
}

// failureOf returns nil for an operation that succeeded.
func (o *operation) failureOf(err error) *sandbox.Error {
	if err == nil || errors.Is(err, errDone) {
		return nil
	}
	failure := sandbox.Public(err)
	if o.abandoned() {
		return &sandbox.Error{Code: sandbox.CodeCancelled, Message: removedMeanwhile, Step: failure.Step}
	}
	return failure
}

const removedMeanwhile = "the sandbox was removed meanwhile"

func (o *operation) abandoned() bool { return o.lasting.Err() != nil }

// toTheEnd makes the steps that follow outlast a cancellation, and an outage of about an hour.
func (o *operation) toTheEnd() error {
	o.ctx, o.tries = o.lasting, lastingTries
	return nil
}

func (o *operation) now() time.Time { return workflow.Now(o.ctx).UTC() }

func (o *operation) started() time.Time { return workflow.GetInfo(o.ctx).WorkflowStartTime.UTC() }

// id is the same whenever this run asks for it, and no other run has it.
func (o *operation) id() uuid.UUID {
	return uuid.NewSHA1(uuid.NameSpaceOID, []byte(workflow.GetInfo(o.ctx).OriginalRunID))
}

// nextStamp outranks every record that the operation has read or written.
func (o *operation) nextStamp() records.Stamp {
	o.stamp.Seq++
	return o.stamp
}

// onHost is for work on the engine that has the sandbox.
func (o *operation) onHost(label string) step { return o.on(o.record.Current.Host, label) }

func (o *operation) notice(text string) {
	if !slices.Contains(o.outcome.Notices, text) {
		o.outcome.Notices = append(o.outcome.Notices, text)
	}
}

// load reads the sandbox's records. It ends the operation if the request has been run before.
func (o *operation) load() (err error) {
	for wait := time.Second; ; wait = min(2*wait, time.Minute) {
		if o.loaded, err = get(o.inline("Reading the record"), steps.Load, o.in.Request); err != nil {
			return err
		}
		o.recordsOutcomes = new(o.loaded.RecordsOutcomes)
		if !o.loaded.Busy {
			break
		}
		if err := workflow.Sleep(o.ctx, wait); err != nil {
			return wire.Cause(err)
		}
	}
	if o.loaded.Receipt != nil {
		o.outcome.Result = *o.loaded.Receipt
		return errDone
	}
	if o.loaded.Record != nil {
		o.record = *o.loaded.Record
		o.stamp.Epoch = max(o.stamp.Epoch, o.record.Stamp.Epoch+1)
	}
	if c := o.loaded.Conversation; c != nil {
		o.stamp.Epoch = max(o.stamp.Epoch, c.Stamp.Epoch+1)
	}
	return nil
}

func (o *operation) exists() bool { return o.loaded.Record != nil }

func (o *operation) needSandbox() error {
	if !o.exists() {
		return sandbox.CodeNotFound.Errorf("there is no sandbox %q; see: respawn ls", o.in.Sandbox)
	}
	return nil
}

func (o *operation) needConversation() error {
	if err := o.needSandbox(); err != nil || o.loaded.Conversation != nil {
		return err
	}
	return records.ErrNoConversation(o.in.Ref())
}

func (o *operation) refuseArchived() error {
	if o.record.State == sandbox.Archived {
		return sandbox.CodeConflict.Errorf("sandbox %q is archived: read it, or go on with: respawn fork %[1]s NEWBOX", o.record.Name)
	}
	return nil
}

func (o *operation) refuseErrored() error {
	if o.record.State == sandbox.Errored {
		return sandbox.CodeConflict.Errorf("sandbox %q is in error: %s; mend that, then: respawn restart %[1]s", o.record.Name, o.record.Error)
	}
	return nil
}

func (o *operation) notePending() error {
	if o.record.Pending != nil {
		o.notice(fmt.Sprintf("settings are pending; apply them with: respawn %s %s", o.record.ApplyWith(), o.record.Name))
	}
	return nil
}

// bootstrapNotice starts the notice that an agent's memory is a bootstrap.
const bootstrapNotice = "the agent's memory is a bootstrap from the transcript"

// noteMemory names the conversation, unless the request did.
func (o *operation) noteMemory(loaded records.LoadedAgent) {
	o.outcome.Memory = loaded.Memory
	if loaded.Memory != sandbox.Bootstrap {
		return
	}
	where := ""
	if loaded.Name != "" && loaded.Name != o.in.Ref().Name() {
		where = " in " + sandbox.Ref{Sandbox: o.in.Sandbox, Conversation: loaded.Name}.String()
	}
	o.notice(bootstrapNotice + where + ", as " + loaded.Reason)
}

func (o *operation) thread() steps.Thread {
	return steps.Thread{Record: o.record, Conversation: *o.loaded.Conversation}
}

// withReceipt adds the proof that the request is done.
func (o *operation) withReceipt(w steps.Writes) steps.Writes {
	if w.SandboxID = o.record.ID; !o.in.Auto {
		w.Request, w.Receipt = o.in.ID, &records.Receipt[wire.Result]{Digest: o.in.Digest(), Result: o.outcome.Result}
	}
	return w
}

// ask has the entity do something, and waits for it.
func (o *operation) ask(ask wire.Ask) (answer wire.Answer, err error) {
	entity := workflow.GetInfo(o.ctx).ParentWorkflowExecution
	ask.Request = o.in.ID
	if err := workflow.SignalExternalWorkflow(o.ctx, entity.ID, entity.RunID, wire.AskSignal, ask).Get(o.ctx, nil); err != nil {
		if o.ctx.Err() != nil {
			return answer, wire.Cause(o.ctx.Err())
		}
		return answer, sandbox.CodeCancelled.Errorf("the sandbox's entity workflow has ended")
	}
	answers := workflow.GetSignalChannel(o.ctx, wire.AnswerSignal)
	if err := workflow.Await(o.ctx, func() bool { return answers.Len() > 0 }); err != nil {
		return answer, wire.Cause(err)
	}
	answers.ReceiveAsync(&answer)
	return answer, nil
}
