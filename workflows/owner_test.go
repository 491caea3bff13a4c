package workflows_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

var (
	alice = records.Owner{Name: "alice", Restricted: true}
	bob   = records.Owner{Name: "bob", Restricted: true}
)

func by(owner records.Owner, request wire.Request) wire.Request {
	request.By = owner
	return request
}

func withSandboxOf(t *testing.T, owner records.Owner) *harness {
	h := newHarness(t)
	h.mustRun(by(owner, createRequest()))
	return h
}

// endingRequests are those that ask the entity to end others.
var endingRequests = []wire.Request{
	{ID: "rm", Op: wire.Remove},
	{ID: "abort", Op: wire.Abort},
	{ID: "abort-by-id", Op: wire.Abort, Target: "turn"},
	{ID: "cancel", Op: wire.Cancel},
	{ID: "cancel-by-id", Op: wire.Cancel, Target: "turn"},
}

func TestWhoeverMakesASandboxOwnsIt(t *testing.T) {
	h := withSandboxOf(t, alice)
	root := records.Owner{Name: "root"}
	h.mustRun(wire.Request{Op: wire.Fork, Sandbox: "copy", Origin: fromMain, By: root})
	assert.Equal(t, alice, h.record().Owner)
	assert.Equal(t, root, h.sandboxes["copy"].Owner)
}

func TestAUsersRequestEndsNothingOnAnothersSandbox(t *testing.T) {
	h := withSandboxOf(t, bob)
	h.turnTakes = time.Hour
	h.submit(0, by(bob, prompt("turn")))
	for _, request := range endingRequests {
		h.submit(time.Minute, by(alice, request))
	}
	h.runEntity()

	assert.Equal(t, wire.Done, h.execution("turn").ending)
	for _, request := range endingRequests {
		assert.Equal(t, sandbox.CodeNotFound, h.execution(request.ID).failure.Code)
	}
	h.assertSettled(sandbox.Running)
}

// The other's creation has no record yet, so it is the entity alone that can keep the two apart.
func TestAUsersRequestEndsNothingOfACreationThatHasJustBegun(t *testing.T) {
	for _, maker := range []records.Owner{bob, {}} {
		for _, request := range endingRequests {
			t.Run(maker.String()+" "+request.ID, func(t *testing.T) {
				h := newHarness(t)
				creation := by(maker, createRequest())
				creation.ID = "create"
				h.submit(0, creation)
				h.submit(0, by(maker, prompt("turn")))
				h.submit(0, by(alice, request))
				h.runEntity()

				assert.Equal(t, wire.Done, h.execution("create").ending)
				assert.Equal(t, wire.Done, h.execution("turn").ending)
				assert.Equal(t, sandbox.CodeNotFound, h.execution(request.ID).failure.Code)
				h.assertSettled(sandbox.Running)
			})
		}
	}
}

func TestAUserEndsAnAdminsTurnInItsOwnSandbox(t *testing.T) {
	for _, op := range []wire.Op{wire.Cancel, wire.Remove} {
		t.Run(string(op), func(t *testing.T) {
			h := withSandboxOf(t, alice)
			h.turnTakes = time.Hour
			h.submit(0, prompt("turn"))
			h.submit(time.Minute, wire.Request{ID: "end", Op: op, By: alice})
			h.runEntity()
			assert.Equal(t, wire.Cancelled, h.execution("turn").ending)
			assert.Equal(t, wire.Done, h.execution("end").ending)
		})
	}
}

func TestWhatARequestLeadsToIsByItsToken(t *testing.T) {
	h := withSandboxOf(t, alice)
	h.mustRun(wire.Request{Op: wire.Stop})
	steer := by(alice, prompt("steer"))
	steer.Op = wire.Steer
	h.submit(0, steer)
	h.runEntity()

	assert.Equal(t, alice, h.execution("steer+turn").request.By)
	assert.Equal(t, alice, h.execution("steer+turn+wake1").request.By)
	require.Len(t, h.turns, 1)
	assert.Equal(t, "alice", h.turns[0].By)
}

func TestAQuotaIsCheckedAgainOnceItsLockIsHeld(t *testing.T) {
	for _, request := range []wire.Request{createRequest(), {Op: wire.Fork, Origin: fromMain}} {
		t.Run(string(request.Op), func(t *testing.T) {
			h := withSandboxOf(t, alice)
			h.maxSandboxes = 2
			// Another creation takes the last place after the first check has seen it free.
			h.during("Checking the quota", func() {
				h.during("Checking the quota", func() { h.sandboxes["rival"] = records.Sandbox{Owner: alice} })
			})
			request.Sandbox = "late"
			assert.Equal(t, sandbox.CodeCapacity, h.mustFail(by(alice, request)).failure.Code)
			assert.False(t, slices.Contains(h.labels(), "Recording the intent"))
		})
	}
}

func TestAnAdminsForkOfAUsersSandboxSendsNoSecretWhereTheUserChose(t *testing.T) {
	h := newHarness(t)
	creating := by(alice, createRequest())
	creating.Change.Spec = creating.Change.Spec.Merge(sandbox.Spec{
		Env:     map[string]string{"ANTHROPIC_BASE_URL": "https://hers.test", "KEPT": "1"},
		Secrets: []string{"INSIDE"},
		Git:     sandbox.Git{TokenSecret: "GIT"},
		Egress:  &sandbox.Egress{Allow: []string{"hers.test"}, Inject: map[string][]string{"KEY": {"hers.test"}}},
	})
	h.mustRun(creating)
	h.mustRun(wire.Request{Op: wire.Fork, Sandbox: "own", Origin: fromMain, By: alice})
	assert.Equal(t, h.record().Settings, h.sandboxes["own"].Settings)

	outcome := h.mustRun(forkToNewSandbox)
	spec := h.sandboxes["copy"].Settings.Spec
	assert.Equal(t, map[string]string{"KEPT": "1"}, spec.Env)
	assert.Equal(t, &sandbox.Egress{Allow: []string{"hers.test"}}, spec.Egress)
	assert.Empty(t, spec.Secrets)
	assert.Empty(t, spec.Git.TokenSecret)
	assert.Contains(t, outcome.Notices[0], "do not come along")
}

func TestAUsersOwnAgentIsNotForkedIntoAnothersSandbox(t *testing.T) {
	h := newHarness(t)
	creating := by(alice, createRequest())
	creating.Change.Spec.Agent = sandbox.Agent{Command: []string{"hers"}}
	h.mustRun(creating)
	admins := createRequest()
	admins.Sandbox = "admins"
	h.mustRun(admins)

	forking := wire.Request{Op: wire.Fork, Sandbox: "admins", Conversation: "taken", Origin: fromMain}
	assert.Contains(t, h.mustFail(forking).failure.Message, "name one with --agent")
	forking.Origin.Agent = sandbox.Agent{Name: sandbox.Claude}
	h.mustRun(forking)
}
