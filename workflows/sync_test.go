package workflows_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

func TestSyncMovesTheBaseAtTheCheckpointWithItsResultAndTellsTheAgent(t *testing.T) {
	h := withSandbox(t)
	outcome := h.mustRun(wire.Request{Op: wire.Sync})

	assert.Equal(t, "before-sync-1", outcome.Checkpoint.ID, "restoring it undoes the sync")
	assert.Equal(t, "before-sync-1", inputOf[steps.SyncInput](h, writingChanges).Checkpoint)
	assert.Equal(t, "synced-2", inputOf[steps.SyncInput](h, recordingBase).Checkpoint)
	require.Len(t, h.record().Notices, 1)
	assert.Contains(t, h.record().Notices[0].Text, "read them again: a, b.")
}

func TestSyncThatConflictsUndoesNothingAndEndsNoProcess(t *testing.T) {
	h := withSandbox(t)
	h.failWith(writingChanges, sandbox.CodeConflict)
	ran := h.mustFail(wire.Request{Op: wire.Sync})

	assert.Equal(t, sandbox.CodeConflict, ran.failure.Code)
	assert.Empty(t, h.undos())
	h.assertSettled(sandbox.Running)
}

func TestSyncThatFailsLaterPutsTheFilesBackAndDoesNotNameThemToTheAgent(t *testing.T) {
	h := withSandbox(t)
	h.failWith(recordingBase, sandbox.CodeConflict) // Only a conflict of the write means that nothing has changed.
	h.mustFail(wire.Request{Op: wire.Sync})

	assert.Equal(t, "before-sync-1", inputOf[steps.ItemInput](h, "Undo - "+restoringFiles).ID)
	for _, notice := range h.record().Notices {
		assert.NotContains(t, notice.Text, "a, b")
	}
}

func TestSyncWritesNothingWithoutItsCheckpoint(t *testing.T) {
	h := withSandbox(t)
	h.fail(checkpointing)
	h.mustFail(wire.Request{Op: wire.Sync})
	assert.Equal(t, []string{reading, inspecting, checkpointing}, h.labels())
}

func TestSyncRefusesASandboxThatIsNotRunning(t *testing.T) {
	h := withSandbox(t, wire.Pause)
	assert.Equal(t, sandbox.CodeConflict, h.mustFail(wire.Request{Op: wire.Sync}).failure.Code)
	assert.Equal(t, []string{reading, inspecting}, h.labels())
}

func TestSyncIsRefusedDuringATurnWhichGoesOn(t *testing.T) {
	h := withSandbox(t)
	h.turnTakes = 10 * time.Minute
	h.submit(0, wire.Request{ID: "turn", Op: wire.Turn})
	h.submit(time.Minute, wire.Request{ID: "sync", Op: wire.Sync})
	h.runEntity()

	require.NotNil(t, h.execution("sync").failure)
	assert.Contains(t, h.execution("sync").failure.Message, "an agent is working")
	assert.NotContains(t, h.labels(), writingChanges)
	require.Len(t, h.turns, 1)
	assert.Equal(t, sandbox.EndTurn, h.turns[0].StopReason)
}
