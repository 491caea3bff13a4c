package workflows_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// The labels of the steps that most sagas have.
const (
	reading          = "Reading the record"
	inspecting       = "Inspecting"
	choosingHost     = "Choosing a host"
	recordingIntent  = "Recording the intent"
	checkingSettings = "Checking the settings"
	gettingImage     = "Getting the image"
	rehearsing       = "Checkpointing ahead"
	quiescing        = "Quiescing"
	checkpointing    = "Checkpointing"
	stopping         = "Stopping"
	settingAside     = "Setting the old container aside"
	pausing          = "Pausing"
	creating         = "Creating the container"
	starting         = "Starting"
	makingWorkspace  = "Making the workspace"
	restoringFiles   = "Restoring the workspace"
	restoringSession = "Restoring the session"
	runningSetup     = "Running setup"
	loading          = "Loading the conversation"
	reattaching      = "Reattaching the conversation"
	keepingResult    = "Checkpointing the result"
	writingChanges   = "Writing your changes"
	recordingBase    = "Recording the base"
	committing       = "Recording the outcome"
	purging          = "Removing the container and volumes"
	reopening        = "Reopening"
	removingMade     = "Removing what was made"
	removingStrays   = "Removing containers and volumes"
	erasing          = "Erasing it from the bucket"
	waitingForAgent  = "Waiting for the agent"
)

// The ways back, which depend on how far a saga got.
var (
	// The old container's processes were never ended.
	undoReopen = []string{inspecting, reopening}
	// The old container runs, but was quiesced.
	undoReopenAndBoot = []string{inspecting, reopening, stopping, starting, runningSetup, loading}
	// The old container was stopped, or was started on other settings.
	undoBoot = []string{inspecting, stopping, starting, runningSetup, loading}
	// The workspace's files were changed.
	undoFilesAndBoot = slices.Concat([]string{quiescing, starting, restoringFiles, keepingResult}, undoBoot)
	// There is no sandbox to go back to.
	undoCreation = []string{removingStrays, erasing}
)

func afterRemovingMade(undos []string) []string { return slices.Concat([]string{removingMade}, undos) }

// sagaCase is an operation on a sandbox, with the steps that it takes and its undos for a failure at each.
type sagaCase struct {
	name    string
	earlier []wire.Request
	request wire.Request
	steps   []string
	state   sandbox.State
	undos   map[string][]string
}

var sagaCases = []sagaCase{
	{
		name:    "restart",
		request: wire.Request{Op: wire.Restart},
		steps: []string{
			reading, inspecting, recordingIntent, checkingSettings, quiescing, checkpointing, stopping,
			starting, runningSetup, loading, committing,
		},
		state: sandbox.Running,
		undos: map[string][]string{
			checkingSettings: nil,
			quiescing:        undoReopen,
			stopping:         undoReopenAndBoot,
			starting:         undoBoot,
			runningSetup:     undoBoot,
			loading:          undoBoot,
		},
	},
	{
		name:    "restart on a new image",
		earlier: []wire.Request{setRequest(sandbox.Spec{Image: "new"})},
		request: wire.Request{Op: wire.Restart},
		steps: []string{
			reading, inspecting, recordingIntent, gettingImage, quiescing, checkpointing, stopping,
			creating, starting, runningSetup, loading, committing,
		},
		state: sandbox.Running,
		undos: map[string][]string{
			gettingImage: nil,
			stopping:     undoReopenAndBoot,
			creating:     afterRemovingMade(undoBoot),
			starting:     afterRemovingMade(undoBoot),
			runningSetup: afterRemovingMade(undoBoot),
		},
	},
	{
		name:    "restart while paused",
		earlier: []wire.Request{{Op: wire.Pause}},
		request: wire.Request{Op: wire.Restart},
		steps: []string{
			reading, inspecting, recordingIntent, checkingSettings, quiescing, checkpointing, stopping,
			starting, runningSetup, loading, committing,
		},
		state: sandbox.Running,
		undos: map[string][]string{runningSetup: slices.Concat(undoBoot, []string{pausing})},
	},
	{
		name:    "reset",
		request: wire.Request{Op: wire.Reset},
		steps: []string{
			reading, inspecting, recordingIntent, rehearsing, gettingImage,
			quiescing, creating, checkpointing, starting, settingAside, // two lines of work take turns
			makingWorkspace, runningSetup, reattaching, committing,
		},
		state: sandbox.Running,
		undos: map[string][]string{
			rehearsing:      nil,
			gettingImage:    nil,
			quiescing:       afterRemovingMade(undoReopen),
			checkpointing:   afterRemovingMade(undoReopenAndBoot),
			creating:        afterRemovingMade(undoBoot),
			starting:        afterRemovingMade(undoBoot),
			makingWorkspace: afterRemovingMade(undoBoot),
			runningSetup:    afterRemovingMade(undoBoot),
			reattaching:     afterRemovingMade(undoBoot),
		},
	},
	{
		name:    "reset that keeps the workspace",
		request: wire.Request{Op: wire.Reset, KeepWorkspace: true},
		steps: []string{
			reading, inspecting, recordingIntent, rehearsing, gettingImage,
			quiescing, creating, checkpointing, starting, settingAside,
			restoringFiles, runningSetup, reattaching, committing,
		},
		state: sandbox.Running,
		undos: map[string][]string{restoringFiles: afterRemovingMade(undoBoot)},
	},
	{
		name:    "pause",
		request: wire.Request{Op: wire.Pause},
		steps:   []string{reading, inspecting, recordingIntent, checkpointing, pausing, committing},
		state:   sandbox.Paused,
		undos:   map[string][]string{pausing: undoReopen},
	},
	{
		name:    "stop",
		request: wire.Request{Op: wire.Stop},
		steps:   []string{reading, inspecting, recordingIntent, quiescing, checkpointing, stopping, committing},
		state:   sandbox.Stopped,
		undos:   map[string][]string{quiescing: undoReopen, stopping: undoReopenAndBoot},
	},
	{
		name:    "recycle",
		request: wire.Request{Op: wire.Recycle},
		steps: []string{
			reading, inspecting, recordingIntent, rehearsing, quiescing, checkpointing, committing, purging,
		},
		state: sandbox.Recycled,
		undos: map[string][]string{rehearsing: undoReopen, quiescing: undoReopen, checkpointing: undoReopenAndBoot},
	},
	{
		name:    "archive while stopped",
		earlier: []wire.Request{{Op: wire.Stop}},
		request: wire.Request{Op: wire.Archive},
		steps:   []string{reading, inspecting, recordingIntent, checkpointing, committing, purging},
		state:   sandbox.Archived,
		undos:   map[string][]string{checkpointing: {inspecting, stopping}},
	},
	{
		name:    "resume while running",
		request: wire.Request{Op: wire.Resume},
		steps:   []string{reading, inspecting, committing},
		state:   sandbox.Running,
	},
	{
		name:    "resume while paused",
		earlier: []wire.Request{{Op: wire.Pause}},
		request: wire.Request{Op: wire.Resume},
		steps:   []string{reading, inspecting, recordingIntent, "Thawing", committing},
		state:   sandbox.Running,
		undos:   map[string][]string{"Thawing": {inspecting, reopening, pausing}},
	},
	{
		name:    "resume while stopped",
		earlier: []wire.Request{{Op: wire.Stop}},
		request: wire.Request{Op: wire.Resume},
		steps:   []string{reading, inspecting, recordingIntent, starting, runningSetup, loading, committing},
		state:   sandbox.Running,
		undos:   map[string][]string{starting: {inspecting, stopping}, loading: {inspecting, stopping}},
	},
	{
		name:    "resume while recycled",
		earlier: []wire.Request{{Op: wire.Recycle}},
		request: wire.Request{Op: wire.Resume},
		steps: []string{
			reading, choosingHost, recordingIntent, gettingImage, creating, starting,
			restoringSession, restoringFiles, runningSetup, loading, committing,
		},
		state: sandbox.Running,
		undos: map[string][]string{
			gettingImage:     nil,
			creating:         {removingMade},
			starting:         {removingMade},
			restoringSession: {removingMade},
			restoringFiles:   {removingMade},
			loading:          {removingMade},
		},
	},
	{
		name:    "restore",
		earlier: []wire.Request{{Op: wire.Checkpoint}},
		request: wire.Request{Op: wire.Restore, Checkpoint: "manual-1"},
		steps: []string{
			reading, inspecting, "Verifying the checkpoint", recordingIntent, rehearsing, quiescing, checkpointing,
			starting, restoringFiles, runningSetup, loading, keepingResult, committing,
		},
		state: sandbox.Running,
		undos: map[string][]string{
			rehearsing:     nil,
			checkpointing:  undoReopenAndBoot,
			starting:       undoBoot,
			restoringFiles: undoFilesAndBoot,
			runningSetup:   undoFilesAndBoot,
		},
	},
	{
		name:    "sync",
		request: wire.Request{Op: wire.Sync},
		steps: []string{
			reading, inspecting, checkpointing, recordingIntent, writingChanges, keepingResult, recordingBase, committing,
		},
		state: sandbox.Running,
		undos: map[string][]string{
			writingChanges: undoFilesAndBoot,
			keepingResult:  undoFilesAndBoot,
			recordingBase:  undoFilesAndBoot,
		},
	},
}

func (c sagaCase) arrange(t *testing.T) *harness {
	h := withSandbox(t)
	for _, request := range c.earlier {
		h.mustRun(request)
	}
	return h
}

func TestSagaTakesItsStepsInOrder(t *testing.T) {
	t.Parallel()
	for _, c := range sagaCases {
		t.Run(c.name, func(t *testing.T) {
			h := c.arrange(t)
			outcome := h.mustRun(c.request)
			assert.Equal(t, c.steps, h.labels())
			assert.Equal(t, c.state, outcome.State)
			if outcome.Purge != nil {
				h.removeFromHost(outcome.Purge.Has) // as the entity would
			}
			h.assertSettled(c.state)
		})
	}
}

func TestSagaThatFailsUndoesItselfInOrder(t *testing.T) {
	t.Parallel()
	for _, c := range sagaCases {
		for step, undos := range c.undos {
			t.Run(c.name+"/"+step, func(t *testing.T) {
				h := c.arrange(t)
				before := h.record()
				h.fail(step)
				ran := h.mustFail(c.request)

				assert.Equal(t, undos, h.undos())
				assert.Equal(t, step, ran.failure.Step)
				assert.True(t, ran.failure.Compensated)
				assert.Equal(t, wire.Compensated, ran.ending)
				assert.NotContains(t, h.receipts, ran.request.ID)
				h.assertSettled(before.State)
				assert.Equal(t, before.Current, h.record().Current)
				assert.Equal(t, before.Settings, h.record().Settings)
			})
		}
	}
}

func TestSagaThatIsCancelledEndsAsBeforeUnlessItIsCommitting(t *testing.T) {
	t.Parallel()
	for _, c := range sagaCases {
		for _, step := range c.steps {
			t.Run(c.name+"/"+step, func(t *testing.T) {
				h := c.arrange(t)
				before := h.record()
				h.cancelDuring(step)
				ran := h.run(c.request)

				if step == committing || step == purging {
					assert.Nil(t, ran.failure)
					assert.Equal(t, c.state, h.record().State)
					assert.Empty(t, h.undos())
					return
				}
				assert.Equal(t, wire.Cancelled, ran.ending)
				h.assertSettled(before.State)
				assert.Equal(t, before.Current, h.record().Current)
				assert.False(t, h.record().PendingFailed, "the settings are not to blame")
			})
		}
	}
}

func TestSagaDestroysNothingBeforeItsCommit(t *testing.T) {
	t.Parallel()
	for _, c := range sagaCases {
		t.Run(c.name, func(t *testing.T) {
			h := c.arrange(t)
			before := h.onHost()
			var atCommit []string
			h.during(committing, func() { atCommit = h.onHost() })
			h.mustRun(c.request)
			assert.Subset(t, atCommit, before)
		})
	}
}

func TestSagaThatIsRepeatedReturnsItsReceiptAndDoesNothing(t *testing.T) {
	t.Parallel()
	for _, c := range sagaCases {
		t.Run(c.name, func(t *testing.T) {
			h := c.arrange(t)
			c.request.ID = "once"
			first := h.mustRun(c.request)
			second := h.mustRun(c.request)
			assert.Equal(t, []string{reading}, h.labels())
			assert.Equal(t, first.Result, second.Result)
			assert.Nil(t, second.Watch, "an old result says nothing of the timers now")
			assert.Nil(t, second.Purge)
		})
	}
}

func TestSagaThatIsTerminatedIsRepairedToTheStateBefore(t *testing.T) {
	t.Parallel()
	for _, c := range sagaCases {
		if !slices.Contains(c.steps, recordingIntent) {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			h := c.arrange(t)
			before := h.record()
			h.terminateDuring(committing)
			h.mustFail(c.request)
			require.NotNil(t, h.record().Intent)

			h.mustRun(wire.Request{Op: wire.Repair, Auto: true})
			assert.Equal(t, []string{reading, removingStrays, "Clearing an earlier intent"}, h.labels()[:3])
			h.assertSettled(before.State)
			assert.Equal(t, before.Current, h.record().Current)
		})
	}
}

func TestSetupFailingInAResetBringsBackTheOldContainerOnItsOldSettings(t *testing.T) {
	h := withSandbox(t)
	old := h.record().Current
	h.mustRun(setRequest(sandbox.Spec{Image: "new"}))
	h.failSetup()
	ran := h.mustFail(wire.Request{Op: wire.Reset})

	assert.Equal(t, &sandbox.Error{
		Code:        sandbox.CodeFailed,
		Message:     `it broke; sandbox "web" is back on its earlier settings; see: respawn log web --setup`,
		Step:        runningSetup,
		Compensated: true,
	}, ran.failure)
	assert.Equal(t, old.Generation+1, inputOf[records.Placement](h, "Undo - "+removingMade).Generation)
	assert.Equal(t, "old", inputOf[steps.ItemInput](h, "Undo - "+runningSetup).Record.Settings.Spec.Image)
	h.assertSettled(sandbox.Running)
	record := h.record()
	assert.Equal(t, old, record.Current)
	assert.Equal(t, "new", record.Pending.Spec.Image)
	assert.True(t, record.PendingFailed)
	assert.Len(t, record.SetupRuns, 2, "the log of the run that failed can still be found")
}

func TestResumeLeavesSettingsThatFailedPending(t *testing.T) {
	h := withSandbox(t, wire.Stop)
	h.mustRun(setRequest(sandbox.Spec{Image: "new"}))
	h.failSetup()
	h.mustFail(wire.Request{Op: wire.Restart})

	outcome := h.mustRun(wire.Request{Op: wire.Resume})
	assert.Equal(t, "old", h.record().Settings.Spec.Image)
	assert.Contains(t, outcome.Notices, "settings are pending; apply them with: respawn restart web")
}

func TestRestartOnANewImageKeepsTheVolumesAndSetsTheOldContainerAside(t *testing.T) {
	h := withSandbox(t)
	old := h.record().Current
	h.mustRun(setRequest(sandbox.Spec{Image: "new"}))
	outcome := h.mustRun(wire.Request{Op: wire.Restart})

	record := h.record()
	assert.Equal(t, "new", record.Settings.Spec.Image)
	assert.Nil(t, record.Pending)
	assert.Equal(t, old.Volumes(), record.Current.Volumes())
	assert.Equal(t, old.Container, outcome.Purge.Container)
	assert.Empty(t, outcome.Purge.Volumes())
}

func TestUndoThatFailsLeavesTheSandboxInErrorWithItsFiles(t *testing.T) {
	h := withSandbox(t)
	old := h.record().Current
	h.failSetup()
	h.fail("Undo - " + starting)
	ran := h.mustFail(wire.Request{Op: wire.Reset})

	assert.Equal(t, wire.UndoFailed, ran.ending)
	assert.False(t, ran.failure.Compensated)
	assert.Contains(t, ran.failure.Message, `so sandbox "web" is in error, with its files kept`)
	h.assertSettled(sandbox.Errored)
	assert.Equal(t, old, h.record().Current)
	assert.Equal(t, "it broke, and then the way back failed too: it broke", h.record().Error)
}

func TestUndoThatFailsDoesNotStopTheOthers(t *testing.T) {
	h := withSandbox(t)
	h.failSetup()
	h.fail("Undo - " + removingMade)
	h.mustFail(wire.Request{Op: wire.Reset})
	assert.Equal(t, afterRemovingMade(undoBoot), h.undos())
}

func TestCommitThatFailsIsNotUndoneAndLeavesTheIntent(t *testing.T) {
	h := withSandbox(t)
	h.fail(committing)
	ran := h.mustFail(wire.Request{Op: wire.Reset})
	assert.Empty(t, h.undos(), "the write may have landed")
	assert.Contains(t, ran.failure.Message, "the outcome could not be recorded")
	assert.NotNil(t, h.record().Intent)
}

func TestIntentThatCannotBeWrittenStopsTheSagaWithNothingTouched(t *testing.T) {
	h := withSandbox(t)
	h.fail(recordingIntent)
	ran := h.mustFail(wire.Request{Op: wire.Stop})
	assert.Equal(t, []string{reading, inspecting, recordingIntent}, h.labels())
	assert.Equal(t, wire.Failed, ran.ending)
}

func TestStopGoesOnWithoutItsCheckpoint(t *testing.T) {
	h := withSandbox(t)
	h.fail(checkpointing)
	outcome := h.mustRun(wire.Request{Op: wire.Stop})
	assert.Equal(t, []string{"no checkpoint could be taken: it broke"}, outcome.Notices)
	h.assertSettled(sandbox.Stopped)
}

func TestRecycleGoesOnWithoutItsCheckpointOnlyByForce(t *testing.T) {
	h := withSandbox(t)
	h.fail(checkpointing)
	assert.Contains(t, h.mustFail(wire.Request{Op: wire.Recycle}).failure.Message, "--force goes on without one")

	h.fail(checkpointing)
	h.mustRun(wire.Request{Op: wire.Recycle, Force: true})
	h.assertSettled(sandbox.Recycled)
}

func TestBackgroundJobsThatWereEndedAreReportedEvenIfTheSagaIsUndone(t *testing.T) {
	h := withSandbox(t)
	h.backgroundJobs = []string{"make watch"}
	h.failSetup()
	ran := h.mustFail(wire.Request{Op: wire.Reset})
	assert.Contains(t, ran.failure.Message, "make watch")
	require.Len(t, h.record().Notices, 1, "the agent is told of the jobs, and not of the reset")
	assert.Contains(t, h.record().Notices[0].Text, "make watch")
}

func TestResumeSaysThatMemoryIsNative(t *testing.T) {
	h := withSandbox(t, wire.Recycle)
	outcome := h.mustRun(wire.Request{Op: wire.Resume})
	assert.Equal(t, sandbox.Native, outcome.Memory)
	assert.True(t, outcome.Seeded)
	assert.Len(t, outcome.Notices, 1)
	assert.True(t, inputOf[steps.LoadSessionInput](h, loading).Seeding.Tried)
}

func TestResumeSaysWhyMemoryIsABootstrap(t *testing.T) {
	h := withSandbox(t, wire.Recycle)
	h.sessionDamaged = true
	outcome := h.mustRun(wire.Request{Op: wire.Resume})
	assert.Equal(t, sandbox.Bootstrap, outcome.Memory)
	assert.Contains(t, outcome.Notices,
		"the agent's memory is a bootstrap from the transcript, as the session blob is damaged")
	assert.Equal(t, sandbox.Bootstrap, h.record().Loaded.Memory)
}

func TestResumeMovesASandboxOffAHostThatIsLost(t *testing.T) {
	h := withSandbox(t, wire.Checkpoint)
	h.during(inspecting, func() { h.lostHost = "a" })
	outcome := h.mustRun(wire.Request{Op: wire.Resume})
	assert.Equal(t, "b", h.record().Current.Host)
	assert.Contains(t, outcome.Notices, `host "a" is lost, and with it what changed after the last checkpoint`)
}

func TestRestoreThatFailsPutsBackTheFilesThatItOverwrote(t *testing.T) {
	h := withSandbox(t, wire.Checkpoint)
	h.failSetup()
	h.mustFail(wire.Request{Op: wire.Restore, Checkpoint: "manual-1"})
	assert.Equal(t, "manual-1", inputOf[steps.ItemInput](h, restoringFiles).ID)
	assert.Equal(t, string(sandbox.CauseRestore)+"-3", inputOf[steps.ItemInput](h, "Undo - "+restoringFiles).ID)
}

func TestArchivedSandboxRefusesToComeBack(t *testing.T) {
	h := withSandbox(t, wire.Archive)
	for _, op := range []wire.Op{wire.Resume, wire.Restart, wire.Reset, wire.Restore, wire.Sync, wire.Set, wire.Turn} {
		assert.Equal(t, sandbox.CodeConflict, h.mustFail(wire.Request{Op: op}).failure.Code, op)
		assert.Equal(t, []string{reading}, h.labels(), op)
	}
}

func TestRequestIDThatHasAReceiptIsRefusedForAnotherRequest(t *testing.T) {
	h := withSandbox(t)
	h.mustRun(wire.Request{ID: "used", Op: wire.Pause})
	assert.Equal(t, sandbox.CodeConflict, h.mustFail(wire.Request{ID: "used", Op: wire.Stop}).failure.Code)
	h.assertSettled(sandbox.Paused)
}

func TestNextOperationClearsWhatATerminatedOneLeft(t *testing.T) {
	h := withSandbox(t)
	h.terminateDuring(runningSetup)
	h.mustFail(wire.Request{Op: wire.Reset})
	h.mustRun(wire.Request{Op: wire.Resume})
	h.assertSettled(sandbox.Running)
	assert.Equal(t, 1, h.record().Current.Generation)
}
