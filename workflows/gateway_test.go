package workflows_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

const (
	checkingAllowlist = "Checking the allowlist"
	tellingGateway    = "Telling the gateway"
)

func allowing(hosts ...string) wire.Request {
	return setRequest(sandbox.Spec{Egress: &sandbox.Egress{Allow: hosts}})
}

func behindGateway(t *testing.T) *harness {
	h := withSandbox(t)
	h.mustRun(setRequest(sandbox.Spec{Egress: &sandbox.Egress{}, Secrets: []string{"KEY"}}))
	h.mustRun(wire.Request{Op: wire.Restart})
	return h
}

func TestAnAllowlistIsCheckedBeforeItIsStoredAndHoldsOnceItIs(t *testing.T) {
	h := behindGateway(t)
	h.failWith(checkingAllowlist, sandbox.CodeInvalid)
	h.mustFail(allowing("refused.test"))

	h.mustRun(allowing("docs.test"))
	assert.Equal(t, []string{reading, checkingAllowlist, committing, tellingGateway}, h.labels())
	assert.Equal(t, []string{"docs.test"}, h.record().Settings.Spec.Egress.Allow)
	assert.Equal(t, h.record(), inputOf[records.Sandbox](h, tellingGateway))
	assert.Nil(t, h.record().Pending)
}

func TestASetThatIsCancelledAfterItsCommitStillTellsTheGateway(t *testing.T) {
	h := behindGateway(t)
	h.cancelDuring(committing)
	h.mustRun(allowing("docs.test"))
	assert.Contains(t, h.labels(), tellingGateway)
}

func TestAGatewayThatIsTurnedOffAndOnBeforeARestartKeepsItsAllowlist(t *testing.T) {
	h := behindGateway(t)
	h.mustRun(allowing("docs.test"))
	h.mustRun(wire.Request{Op: wire.Set, Change: &wire.Change{Unset: []string{"egress"}}})
	h.mustRun(allowing("more.test"))
	assert.Equal(t, []string{"docs.test", "more.test"}, h.record().Settings.Spec.Egress.Allow)
	assert.Nil(t, h.record().Pending)
}

func TestTheAllowlistOfAStoppedSandboxNeedsNoHost(t *testing.T) {
	h := behindGateway(t)
	h.mustRun(wire.Request{Op: wire.Stop})
	h.mustRun(allowing("docs.test"))
	assert.Equal(t, []string{reading, committing}, h.labels())
}

func TestAStateVolumeThatHasHadASecretIsLeftBehindWhenThatIsToStayOutside(t *testing.T) {
	injecting := setRequest(sandbox.Spec{Egress: &sandbox.Egress{Inject: map[string][]string{"KEY": {"api.test"}}}})
	injecting.Change.Unset = []string{"secrets.KEY"}
	requireLeftBehind := func(h *harness, change wire.Request, op wire.Op) {
		h.mustRun(wire.Request{Op: wire.Stop})
		old := h.record().Current
		h.mustRun(change)
		outcome := h.mustRun(wire.Request{Op: op})

		assert.Equal(h.t, old.Container, outcome.Purge.Container)
		assert.Equal(h.t, []string{old.StateVolume}, outcome.Purge.Volumes())
		assert.True(h.t, inputOf[steps.CheckpointInput](h, checkpointing).BeforeRemoval)
		assert.Contains(h.t, h.labels(), restoringSession)
	}
	t.Run("the gateway is turned on", func(t *testing.T) { requireLeftBehind(withSandbox(t), allowing(), wire.Restart) })
	t.Run("a secret is moved out", func(t *testing.T) { requireLeftBehind(behindGateway(t), injecting, wire.Resume) })
}

func TestASandboxBehindTheGatewayIsNotMadeOnAHostThatWouldPassOverThat(t *testing.T) {
	h := behindGateway(t)
	h.mustRun(wire.Request{Op: wire.Recycle})
	h.firstRelease = true
	ran := h.mustFail(wire.Request{Op: wire.Resume})
	assert.Contains(t, ran.failure.Message, `host "a" runs an earlier release`)
	assert.NotContains(t, h.labels(), creating)
}
