package workflows_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

func minutes(n int) sandbox.Duration { return sandbox.Duration(time.Duration(n) * time.Minute) }

// withIdlePolicy returns a harness whose sandbox runs, has just been used, and has only the stages given.
func withIdlePolicy(t *testing.T, idle sandbox.Idle) *harness {
	h := withSandbox(t)
	h.mustRun(setRequest(sandbox.Spec{Idle: idle}))
	h.now = h.record().ActiveAt
	return h
}

func TestIdleSandboxIsPausedStoppedRecycledAndArchived(t *testing.T) {
	h := withIdlePolicy(t, sandbox.Idle{
		Pause: minutes(10), Stop: minutes(20), Recycle: minutes(30), Archive: minutes(40),
	})
	agenda := h.agendaAt(15 * time.Minute)
	h.runEntity()

	assert.Equal(t, []string{"10m Pause", "20m Stop", "30m Recycle", "40m Archive"}, h.timeline())
	assert.Equal(t, &sandbox.NextIdle{Action: sandbox.IdleStop, At: h.began.Add(20 * time.Minute)}, agenda.NextIdle)
	h.assertSettled(sandbox.Archived)
}

func TestIdleStageThatIsDueSoonerSkipsTheEarlierStages(t *testing.T) {
	h := withIdlePolicy(t, sandbox.Idle{Pause: minutes(30), Recycle: minutes(10)})
	h.runEntity()
	assert.Equal(t, []string{"10m Recycle"}, h.timeline())
}

func TestUsePutsTheIdleStagesOff(t *testing.T) {
	h := withIdlePolicy(t, sandbox.Idle{Pause: minutes(10), Stop: minutes(20)})
	h.submit(8*time.Minute, prompt("before-the-pause"))
	h.submit(25*time.Minute, wire.Request{Op: wire.Resume})
	h.runEntity()
	assert.Equal(t, []string{"8m Turn", "18m Pause", "25m RecycleResume", "35m Pause", "45m Stop"}, h.timeline())
}

func TestShorterIdleTimeTakesEffectAtOnce(t *testing.T) {
	h := withIdlePolicy(t, sandbox.Idle{Pause: minutes(60)})
	h.submit(5*time.Minute, setRequest(sandbox.Spec{Idle: sandbox.Idle{Pause: minutes(10)}}))
	h.runEntity()
	assert.Equal(t, []string{"5m Set", "15m Pause"}, h.timeline())
}

func TestIdleTimerThatFiresDuringATurnDoesNothing(t *testing.T) {
	h := withIdlePolicy(t, sandbox.Idle{Pause: minutes(10)})
	h.turnTakes = 30 * time.Minute
	h.submit(5*time.Minute, prompt("long"))
	agenda := h.agendaAt(15 * time.Minute)
	h.runEntity()

	assert.Equal(t, []string{"5m Turn", "45m Pause"}, h.timeline())
	assert.Nil(t, agenda.NextIdle)
}

func TestIdleProposalThatMeetsALiveTurnIsDeclined(t *testing.T) {
	h := withSandbox(t)
	h.turnTakes = 30 * time.Minute
	h.submit(0, prompt("long"))
	h.submit(20*time.Minute, wire.Request{Op: wire.Stop, Auto: true, IfIdleFor: 10 * time.Minute})
	h.runEntity()
	assert.Equal(t, []string{"0m Turn", "20m Stop declined"}, h.timeline())
}

func TestIdleStageThatTheGuestDeclinesIsProposedAgainAfterAWholeIdleTime(t *testing.T) {
	h := withIdlePolicy(t, sandbox.Idle{Pause: minutes(10)})
	h.commandLive = true
	h.at(15*time.Minute, func() {
		h.assertSettled(sandbox.Running)
		h.commandLive = false
	})
	h.runEntity()
	assert.Equal(t, []string{"10m Pause declined", "20m Pause"}, h.timeline())
}

func TestIdleStageThatFailsLeavesAWarningAndIsRetriedLater(t *testing.T) {
	h := withIdlePolicy(t, sandbox.Idle{Pause: minutes(10)})
	h.fail(pausing)
	var warning string
	h.at(12*time.Minute, func() { warning = h.record().Warning })
	h.runEntity()

	assert.Equal(t, []string{"10m Pause compensated", "15m Pause"}, h.timeline())
	assert.Equal(t, "pause was due and failed: it broke", warning)
	assert.Empty(t, h.record().Warning)
}

func TestPeriodicCheckpointsAreNoUseAndEndWithTheProcesses(t *testing.T) {
	h := withIdlePolicy(t, sandbox.Idle{Pause: minutes(25), Stop: minutes(60)})
	h.checkpointEvery = 10 * time.Minute
	h.runEntity()
	assert.Equal(t, []string{"10m Checkpoint", "20m Checkpoint", "25m Pause", "60m Stop"}, h.timeline())
}

func TestPeriodicCheckpointsGoOnDuringATurn(t *testing.T) {
	h := withIdlePolicy(t, sandbox.Idle{Pause: minutes(3)})
	h.checkpointEvery = 10 * time.Minute
	h.turnTakes = 25 * time.Minute
	h.submit(0, prompt("long"))
	h.runEntity()
	assert.Equal(t, []string{"0m Turn", "10m Checkpoint", "20m Checkpoint", "28m Pause"}, h.timeline())
}

func TestDeclinedIdleStagesDoNotPutOffPeriodicCheckpoints(t *testing.T) {
	h := withIdlePolicy(t, sandbox.Idle{Pause: minutes(4)})
	h.checkpointEvery = 10 * time.Minute
	h.commandLive = true
	h.at(11*time.Minute, func() { h.commandLive = false })
	h.runEntity()
	assert.Equal(t, []string{"4m Pause declined", "8m Pause declined", "10m Checkpoint", "12m Pause"}, h.timeline())
}

func TestPeriodicCheckpointThatFailsLeavesAWarningUntilOneSucceeds(t *testing.T) {
	h := withIdlePolicy(t, sandbox.Idle{Pause: minutes(25)})
	h.checkpointEvery = 10 * time.Minute
	h.fail(checkpointing)
	var warnings []string
	for _, at := range []time.Duration{15 * time.Minute, 22 * time.Minute} {
		h.at(at, func() { warnings = append(warnings, h.record().Warning) })
	}
	h.runEntity()
	assert.Equal(t, []string{"the last periodic checkpoint failed: it broke", ""}, warnings)
}

func TestPeriodicCheckpointGivesWayToARequest(t *testing.T) {
	h := withSandbox(t)
	h.checkpointEvery = 10 * time.Minute
	h.submit(10*time.Minute+2500*time.Millisecond, wire.Request{Op: wire.Stop})
	h.runEntity()
	require.Equal(t, []string{"10m Checkpoint cancelled", "10m Stop"}, h.timeline())
}
