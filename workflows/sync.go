package workflows

import (
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Sync gives a running sandbox its user's new commits and edits, which the client has merged with the agent's and
// uploaded. The sandbox's processes go on. Only if it fails halfway are they ended, to put the files back.
func Sync(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		y := &syncing{restoration: restoration{saga: s}}
		return inOrder(
			s.inspect, s.refuseArchived, y.refuseUnlessQuiet,
			y.checkpointBefore,
			s.recordIntent,

			s.onFailure(y.takeBack),
			y.write,
			y.checkpointAfter,
			y.recordBase,
			y.commitInSameState,
		)
	})
}

// syncing is the saga of a [Sync]. Its undo is that of a restoration.
type syncing struct {
	restoration
	// refused says that the guest found a conflict, and so changed nothing.
	refused bool
	// afterID is the checkpoint that has the result.
	afterID string
}

// refuseUnlessQuiet lets a sandbox in error through, since a sync can bring what mends its setup.
func (y *syncing) refuseUnlessQuiet() error {
	if y.hadLiveTurns() {
		return sandbox.CodeConflict.Errorf("nothing was changed: an agent is working in sandbox %q, and its files would "+
			"change under it; wait for the turn to end, or: respawn cancel %[1]s", y.record.Name)
	}
	if y.found.Container != sandbox.Running || y.found.Closed {
		return sandbox.CodeConflict.Errorf(
			"nothing was changed: sandbox %q is not running; sync again after: respawn resume %[1]s", y.record.Name)
	}
	return nil
}

func (y *syncing) checkpointBefore() error {
	order := steps.CheckpointOrder{Cause: sandbox.CauseSync}
	taken, err := y.takeCheckpoint(y.onHost(api.StepCheckpointing), y.record, order)
	y.outcome.Checkpoint = &taken
	return err
}

func (y *syncing) write() error {
	in := steps.SyncInput{Record: y.record, Upload: y.in.Upload, Checkpoint: y.outcome.Checkpoint.ID}
	written, err := get(y.onHost("Writing your changes"), steps.WriteSync, in)
	if err != nil {
		y.refused = sandbox.CodeOf(err) == sandbox.CodeConflict
		return err
	}
	told := written.Notices
	for _, notice := range told {
		y.tellUser(notice)
	}
	if written.Files != "" {
		told = append([]string{"The user has changed these files, so read them again: " + written.Files + "."}, told...)
	}
	if len(told) > 0 {
		y.keepNotice(records.Notice{Text: strings.Join(told, " ")})
	}
	return nil
}

func (y *syncing) checkpointAfter() error {
	order := steps.CheckpointOrder{Cause: sandbox.CauseSynced}
	taken, err := y.takeCheckpoint(y.onHost("Checkpointing the result"), y.record, order)
	y.afterID = taken.ID
	return err
}

func (y *syncing) recordBase() error {
	in := steps.SyncInput{Record: y.record, Upload: y.in.Upload, Checkpoint: y.afterID}
	return do(y.anywhere("Recording the base"), steps.RecordSync, in)
}

func (y *syncing) takeBack() error {
	if y.refused {
		return nil
	}
	return inOrder(y.putFilesBack, y.bringBack)
}
