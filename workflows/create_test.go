package workflows_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

const savingConversation = "Saving the conversation"

func TestCreateTakesItsStepsInOrder(t *testing.T) {
	h := newHarness(t)
	h.mustRun(createRequest())
	assert.Equal(t, []string{
		reading, choosingHost, recordingIntent, savingConversation, gettingImage, creating, starting,
		makingWorkspace, runningSetup, loading, committing,
	}, h.labels())
	h.assertSettled(sandbox.Running)
	assert.Len(t, h.conversations[h.record().ID], 1)
}

func TestCreateThatFailsLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, step := range []string{savingConversation, gettingImage, creating, starting, makingWorkspace} {
		t.Run(step, func(t *testing.T) {
			h := newHarness(t)
			h.fail(step)
			ran := h.mustFail(createRequest())
			assert.Equal(t, undoCreation, h.undos())
			assert.Equal(t, `it broke; sandbox "web" was not created`, ran.failure.Message)
			assert.True(t, ran.failure.Compensated)
			assert.Empty(t, h.sandboxes)
			assert.Empty(t, h.onHost())
		})
	}
}

func TestCreateWhoseSetupFailsKeepsTheContainerToBeMended(t *testing.T) {
	h := newHarness(t)
	h.failSetup()
	ran := h.mustFail(createRequest())
	assert.Empty(t, h.undos())
	assert.NotContains(t, h.receipts, ran.request.ID)
	h.assertSettled(sandbox.Errored)
	assert.Equal(t, "it broke", h.record().Error)

	h.mustRun(wire.Request{Op: wire.Restart})
	h.assertSettled(sandbox.Running)
	assert.Empty(t, h.record().Error)
}

func TestCreateRefusesANameThatIsTaken(t *testing.T) {
	h := withSandbox(t)
	assert.Equal(t, sandbox.CodeConflict, h.mustFail(createRequest()).failure.Code)
	assert.Equal(t, []string{reading}, h.labels())
}

func TestRepairErasesACreationThatWasTerminated(t *testing.T) {
	h := newHarness(t)
	h.terminateDuring(runningSetup)
	h.mustFail(createRequest())
	require.NotEmpty(t, h.onHost())

	outcome := h.mustRun(wire.Request{Op: wire.Repair, Auto: true})
	assert.Equal(t, sandbox.Removed, outcome.State)
	assert.Empty(t, h.sandboxes)
	assert.Empty(t, h.onHost())
}

var (
	fromMain         = wire.Origin{From: sandbox.Ref{Sandbox: box}}
	forkToNewSandbox = wire.Request{Op: wire.Fork, Sandbox: "copy", Origin: fromMain}
)

func TestForkToANewSandboxTakesItsStepsInOrder(t *testing.T) {
	h := withSandbox(t, wire.Turn)
	parent := h.record()
	outcome := h.mustRun(forkToNewSandbox)
	assert.Equal(t, []string{
		reading, "Reading the parent", choosingHost, recordingIntent, "Copying the workspace",
		"Writing the fork's turns", savingConversation, gettingImage, creating, starting,
		restoringSession, restoringFiles, runningSetup, loading, committing,
	}, h.labels())
	assert.Equal(t, sandbox.Running, h.sandboxes["copy"].State)
	assert.Equal(t, 1, outcome.Made.ForkedAt)
	assert.Equal(t, parent, h.record())
}

func TestForkThatFailsLeavesOnlyItsParent(t *testing.T) {
	t.Parallel()
	for _, step := range []string{"Copying the workspace", "Writing the fork's turns", starting, restoringFiles} {
		t.Run(step, func(t *testing.T) {
			h := withSandbox(t, wire.Turn)
			h.fail(step)
			h.mustFail(forkToNewSandbox)
			assert.Equal(t, undoCreation, h.undos())
			assert.NotContains(t, h.sandboxes, "copy")
			h.assertSettled(sandbox.Running)
		})
	}
}

func TestForkWithinASandboxTouchesNoContainer(t *testing.T) {
	h := withSandbox(t, wire.Turn, wire.Stop)
	request := wire.Request{Op: wire.Fork, Conversation: "other", Origin: fromMain}
	h.mustRun(request)
	assert.Equal(t, []string{reading, "Reading the parent", "Writing the fork's turns", savingConversation}, h.labels())
	assert.Equal(t, 1, h.conversations[h.record().ID]["other"].Turns)

	assert.Equal(t, sandbox.CodeConflict, h.mustFail(request).failure.Code, "the name is now taken")
}
