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

const moving = "Moving - "

var stepsOfAMove = []string{
	moving + checkpointing, moving + recordingIntent, moving + gettingImage, moving + creating, moving + starting,
}

// moveCases are the operations that can move a sandbox, each with the steps that follow a start that is stranded.
var moveCases = []sagaCase{
	{
		name:    "restart",
		request: wire.Request{Op: wire.Restart},
		steps:   slices.Concat(stepsOfAMove, []string{restoringFiles, runningSetup, restoringSession, loading}),
	},
	{
		name:    "restart on a new image",
		earlier: []wire.Request{setRequest(sandbox.Spec{Image: "new"})},
		request: wire.Request{Op: wire.Restart},
		steps: slices.Concat(
			[]string{moving + removingMade}, stepsOfAMove, []string{restoringFiles, runningSetup, restoringSession, loading}),
	},
	{
		name:    "resume",
		earlier: []wire.Request{{Op: wire.Stop}},
		request: wire.Request{Op: wire.Resume},
		steps:   slices.Concat(stepsOfAMove, []string{restoringSession, restoringFiles, runningSetup, loading}),
	},
	{
		name:    "restore",
		earlier: []wire.Request{{Op: wire.Checkpoint}, {Op: wire.Stop}},
		request: wire.Request{Op: wire.Restore, Checkpoint: "manual-1"},
		steps: slices.Concat(
			stepsOfAMove, []string{restoringFiles, runningSetup, restoringSession, loading, keepingResult}),
	},
}

// strand makes the next start ask for new volumes.
func (h *harness) strand() { h.failWith(starting, records.CodeStranded) }

func TestAStrandedSandboxMovesToNewVolumesAndKeepsTheOldUntilTheCommit(t *testing.T) {
	t.Parallel()
	for _, c := range moveCases {
		t.Run(c.name, func(t *testing.T) {
			h := c.arrange(t)
			old := h.record().Current
			var atCommit []string
			h.during(committing, func() { atCommit = h.onHost() })
			h.strand()
			outcome := h.mustRun(c.request)

			afterStart := h.labels()[slices.Index(h.labels(), starting)+1:]
			assert.Equal(t, slices.Concat(c.steps, []string{committing}), afterStart)
			saved := inputOf[steps.CheckpointInput](h, moving+checkpointing)
			assert.Equal(t, old, saved.Record.Current)
			assert.True(t, saved.BeforeRemoval)
			assert.Contains(t, outcome.Notices, "the sandbox was moved to new volumes, as it broke")

			assert.Subset(t, atCommit, old.Volumes())
			require.Equal(t, &old, outcome.Purge)
			h.removeFromHost(outcome.Purge.Has) // as the entity would
			h.assertSettled(sandbox.Running)
		})
	}
}

func TestAMoveSaysThatPackagesAreGoneAndNotThatChangesAreLost(t *testing.T) {
	h := withSandbox(t)
	h.strand()
	outcome := h.mustRun(wire.Request{Op: wire.Restart})

	require.Len(t, outcome.Notices, 2)
	assert.Contains(t, outcome.Notices[1], "with the workspace as of its last checkpoint")
	assert.Contains(t, outcome.Notices[1], packagesGone)
	assert.Contains(t, h.noticesForAgents(), outcome.Notices[1])
}

func TestAMoveNeverReusesTheNameOfTheContainerThatItRemoved(t *testing.T) {
	h := withSandbox(t)
	h.mustRun(setRequest(sandbox.Spec{Image: "new"}))
	h.strand()
	h.mustRun(wire.Request{Op: wire.Restart})
	assert.NotEqual(t, inputOf[records.Placement](h, moving+removingMade).Container, h.record().Current.Container)
}

func TestAMoveThatFailsKeepsTheOldVolumesAndLeaksNothing(t *testing.T) {
	t.Parallel()
	for _, c := range moveCases {
		for _, step := range c.steps {
			t.Run(c.name+"/"+step, func(t *testing.T) {
				h := c.arrange(t)
				before := h.record()
				h.strand()
				h.fail(step)
				ran := h.mustFail(c.request)

				assert.Equal(t, step, ran.failure.Step)
				assert.Equal(t, wire.Compensated, ran.ending)
				assert.Equal(t, before.Current, h.record().Current)
				h.assertSettled(before.State)
			})
		}
	}
}

func TestAStartThatFailsForAnotherReasonMovesNothing(t *testing.T) {
	h := withSandbox(t)
	h.failWith(starting, sandbox.CodeCapacity)
	assert.Equal(t, sandbox.CodeCapacity, h.mustFail(wire.Request{Op: wire.Restart}).failure.Code)
	assert.NotContains(t, h.labels(), moving+checkpointing)
}

const packagesGone = "installed outside /workspace"

func (h *harness) noticesForAgents() (texts []string) {
	for _, notice := range h.record().Notices {
		texts = append(texts, notice.Text)
	}
	return texts
}

func TestAStartSaysThatPackagesAreGoneOnlyIfTheSameContainerHasANewSystem(t *testing.T) {
	h := withSandbox(t, wire.Stop)
	assert.Empty(t, h.mustRun(wire.Request{Op: wire.Resume}).Notices)

	h.mustRun(wire.Request{Op: wire.Stop})
	h.newSystem = true
	outcome := h.mustRun(wire.Request{Op: wire.Resume})
	assert.NotContains(t, h.labels(), creating)
	require.Len(t, outcome.Notices, 1)
	assert.Contains(t, outcome.Notices[0], packagesGone)
	assert.Contains(t, h.noticesForAgents(), outcome.Notices[0])
}

func TestStopSaysThatPackagesAreGoneOnlyIfItLosesThem(t *testing.T) {
	h := withSandbox(t)
	assert.Empty(t, h.mustRun(wire.Request{Op: wire.Stop}).Notices)

	h.mustRun(wire.Request{Op: wire.Resume})
	h.stopLosesSystem = true
	outcome := h.mustRun(wire.Request{Op: wire.Stop})
	require.Len(t, outcome.Notices, 1)
	assert.Contains(t, outcome.Notices[0], packagesGone)

	assert.Empty(t, h.mustRun(wire.Request{Op: wire.Stop}).Notices, "a sandbox that is stopped has nothing more to lose")
}
