package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// load reads the sandbox's records. If the request has been run before, it ends the operation with
// the result of that run.
func (o *operation) load() error {
	if err := o.readOnceFree(); err != nil {
		return err
	}
	if o.loaded.Anothers {
		return o.decline()
	}
	if o.loaded.Receipt != nil {
		o.outcome.Result = *o.loaded.Receipt
		return errDone
	}
	// What the operation writes must outrank what it has read, even if that is stamped later than its start.
	if o.loaded.Record != nil {
		o.foundSandbox = true
		o.record = *o.loaded.Record
		o.stamp.Epoch = max(o.stamp.Epoch, o.record.Stamp.Epoch+1)
	}
	if o.loaded.Conversation != nil {
		o.stamp.Epoch = max(o.stamp.Epoch, o.loaded.Conversation.Stamp.Epoch+1)
	}
	return nil
}

// decline ends a trial's request whose sandbox is not that trial's.
func (o *operation) decline() error {
	o.outcome.Declined = true
	return errDone
}

// readOnceFree reads the records until no workflow of a terminated entity is still at work on them.
func (o *operation) readOnceFree() error {
	for wait := time.Second; ; wait = min(2*wait, time.Minute) {
		var err error
		o.loaded, err = get(o.local("Reading the record"), steps.Load, o.in.Request)
		if err != nil {
			return err
		}
		o.hasOutcomeAttribute = new(o.loaded.RecordsOutcomes)
		if !o.loaded.Busy {
			return nil
		}
		if err := workflow.Sleep(o.ctx, wait); err != nil {
			return wire.Cause(err)
		}
	}
}

// exists reports whether the sandbox has a record, which it has from the start of its creation.
func (o *operation) exists() bool { return o.loaded.Record != nil }

// thread returns the request's conversation and its sandbox.
func (o *operation) thread() steps.Thread {
	return steps.Thread{Record: o.record, Conversation: *o.loaded.Conversation}
}

func (o *operation) needSandbox() error {
	if !o.exists() {
		return records.ErrNoSandbox(o.in.Sandbox)
	}
	return nil
}

func (o *operation) needConversation() error {
	if err := o.needSandbox(); err != nil {
		return err
	}
	if o.loaded.Conversation == nil {
		return records.ErrNoConversation(o.in.Ref())
	}
	return nil
}

func (o *operation) refuseArchived() error {
	if o.record.State == sandbox.Archived {
		return sandbox.CodeConflict.Errorf(
			"sandbox %q is archived: read it, or go on with: respawn fork %[1]s NEWBOX", o.record.Name)
	}
	return nil
}

func (o *operation) refuseErrored() error {
	if o.record.State == sandbox.Errored {
		return sandbox.CodeConflict.Errorf(
			"sandbox %q is in error: %s; mend that, then: respawn restart %[1]s", o.record.Name, o.record.Error)
	}
	return nil
}

// nextStamp outranks every record that the operation has read or written.
func (o *operation) nextStamp() records.Stamp {
	o.stamp.Seq++
	return o.stamp
}

func (o *operation) saveConversation(conversation records.Conversation) error {
	conversation.Stamp = o.nextStamp()
	o.loaded.Conversation = &conversation
	writes := steps.Writes{SandboxID: o.record.ID, Conversation: &conversation}
	return do(o.local("Saving the conversation"), steps.Save, writes)
}

// withReceipt adds the receipt, which makes a repeat of the request return the outcome as it is now.
// The requests that respawn makes by itself get none.
func (o *operation) withReceipt(writes steps.Writes) steps.Writes {
	writes.SandboxID = o.record.ID
	if !o.in.Auto {
		writes.Request = o.in.ID
		writes.Receipt = &records.Receipt[wire.Result]{Digest: o.in.Digest(), Result: o.outcome.Result}
	}
	return writes
}

const labelSavingReceipt = "Saving the receipt"

// saveReceipt ends an operation that has no record to write.
func (o *operation) saveReceipt() error {
	return do(o.local(labelSavingReceipt), steps.Save, o.withReceipt(steps.Writes{}))
}
