package workflows

import (
	"fmt"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

// swap is a saga that points a name at another conversation, and may replace the files too. A turn's number is never
// used twice under one id, so the conversation that had the name keeps its id and its turns, under another name.
//
// The names take two writes, which are steps with an undo like any other. The commit is still the sandbox's record:
// while that has the intent, a repair takes the whole swap back.
type swap struct {
	restoration
	// outgoing is the conversation that has the name, and keptAs the free name that it gets.
	outgoing records.Conversation
	keptAs   string
	// incoming is to have the name. Its turns are stored, and the first sharedTurns are the outgoing one's too.
	incoming    records.Conversation
	sharedTurns int
	// kept is the outgoing one under its new name.
	kept records.Conversation
}

func newSwap(s *saga) *swap { return &swap{restoration: restoration{saga: s}} }

// setOutgoing takes the conversation as it is once nothing else can write to it.
func (w *swap) setOutgoing(outgoing records.Conversation, keptAs string) error {
	if outgoing.Sent != nil {
		return sandbox.CodeConflict.Errorf(
			"turn %d of %s is not recorded yet; try again once it shows in: respawn log %[2]s", outgoing.Turns+1, w.in.Ref())
	}
	w.outgoing = outgoing
	w.keptAs = keptAs
	// It may have been written since the saga began, and the swap must outrank that.
	w.stamp.Epoch = max(w.stamp.Epoch, outgoing.Stamp.Epoch+1)
	return nil
}

// recordSwap writes the intent with all that a repair needs. It comes before the files or the names change.
func (w *swap) recordSwap() error {
	w.swapIntent = &records.Swap{Outgoing: w.outgoing, KeptAs: w.keptAs, Checkpoint: w.earlierID()}
	return w.recordIntent()
}

// swapNames writes the outgoing conversation first, so that at no time do its turns have no name.
func (w *swap) swapNames() error {
	w.incoming, w.kept = w.swapIntent.Apply(w.incoming, w.sharedTurns, w.now())
	if err := w.saveAs("Keeping the conversation", w.kept); err != nil {
		return err
	}
	return w.saveAs("Moving the name", w.incoming)
}

// putNamesBack writes both names whatever they hold, so that a late write of [swap.swapNames] lands below.
func (w *swap) putNamesBack() error {
	outgoing := w.swapIntent.Outgoing
	if err := w.saveAs("Moving the name back", outgoing); err != nil {
		return err
	}
	freed := records.Conversation{ID: outgoing.ID, Name: w.swapIntent.KeptAs, Removed: true}
	return w.saveAs("Freeing the other name", freed)
}

func (w *swap) saveAs(label string, conversation records.Conversation) error {
	conversation.Stamp = w.nextStamp()
	return do(w.local(label), steps.Save, steps.Writes{SandboxID: w.record.ID, Conversation: &conversation})
}

// reportSwap puts both conversations in the result.
func (w *swap) reportSwap() error {
	record := w.record
	if w.outcome.Memory != "" {
		// The saga has loaded the agent, which the view shows only of a sandbox that runs.
		record.State = sandbox.Running
	}
	view := record.View([]records.Conversation{w.incoming, w.kept})
	w.outcome.Made = &view.Conversations[0]
	w.outcome.Kept = &view.Conversations[1]
	return nil
}

// takeBackSwap undoes a swap that never ended. It may leave a container that runs and is not set up, as any
// operation may that was terminated. If it is cut short itself, the intent stays for the next operation.
func (s *saga) takeBackSwap() error {
	// This has a saga of its own, so that the one at hand starts from nothing but the records.
	w := newSwap(newSaga(s.operation))
	w.swapIntent = s.record.Intent.Swap
	if err := inOrder(w.removeStrays, w.putNamesBack); err != nil {
		return err
	}
	if w.swapIntent.Checkpoint != "" {
		if err := w.takeBackFiles(); err != nil {
			return err
		}
	}
	if err := w.writeRecord(labelClearingIntent, steps.Writes{}); err != nil {
		return err
	}
	return s.load()
}

// takeBackFiles leaves the sandbox in error if the files cannot be put back, so that other operations can mend it.
func (w *swap) takeBackFiles() error {
	recorded := w.record
	err := inOrder(
		w.inspect, w.plan, w.recordIntent,
		when(w.hasNewContainer, w.prepare),
		w.quiesce,
		w.create,
		w.startOrMove,
		func() error { return w.overwriteWith(w.swapIntent.Checkpoint) },
		w.checkpointResult,
	)
	switch code := sandbox.CodeOf(err); {
	case code == sandbox.CodeCancelled || code == sandbox.CodeUnavailable || code == codeHostLost:
		return err
	case err != nil:
		w.record = recorded
		w.record.State = sandbox.Errored
		w.record.Error = fmt.Sprintf("an operation was cut short, and the files could not be put back (%s); "+
			"they are in: respawn restore %s --checkpoint %s", firstLine(err.Error()), recorded.Name, w.swapIntent.Checkpoint)
	case w.hasNewContainer() && recorded.State != sandbox.Errored:
		w.record.State = sandbox.Running
	default:
		// A repair brings the container back to this state.
		w.record.State = recorded.State
	}
	return nil
}
