package testsuite_test

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
)

// Promise 2: whatever fails or is cancelled, a saga ends in its goal state or in the one before, and nothing leaks.
func TestAFailureOrACancellationAtAnyStepOfASagaIsAllOrNothing(t *testing.T) {
	t.Parallel()
	for workflow, command := range map[string][]string{
		"Restart": {"restart", "web"}, "Reset": {"reset", "web", "--yes"}, "RecycleResume": {"resume", "web"},
	} {
		t.Run(workflow, func(t *testing.T) {
			t.Parallel()
			h := withHooks(t, testenv.Docker(t))
			h.create("web")
			h.prompt("web", "The codeword is PELICAN.")
			trial := sagaTrial{hooked: h, workflow: workflow, command: append(command, "--json")}
			points := trial.points()
			require.GreaterOrEqual(t, len(points), 16)
			trial.checkEach(points)
		})
	}
}

func TestAFailureOrACancellationAtAnyStepOfAnInstallIsAllOrNothing(t *testing.T) {
	t.Parallel()
	h := withHooks(t, "")
	h.create("web", "--install", h.write("install.sh", "mkdir deps"))
	h.prompt("web", "The codeword is PELICAN.")
	trial := sagaTrial{hooked: h, workflow: "Reset", command: []string{"reset", "web", "--yes", "--no-cache", "--json"}}
	points := slices.DeleteFunc(trial.points(), func(p point) bool {
		return !p.After || !strings.Contains(p.label(), "install")
	})
	require.GreaterOrEqual(t, len(points), 9)
	trial.checkEach(points)
}

func TestAFailureOrACancellationAtAnyStepOfARewindLeavesFilesAndMemoryTogether(t *testing.T) {
	t.Parallel()
	h := withHooks(t, "")
	h.create("web")
	h.prompt("web", "The codeword is PELICAN.")
	trial := sagaTrial{hooked: h, workflow: "Rewind", command: []string{"rewind", "web", "--to", "1", "--json"}}
	// A fault before a step is left to the tests of package workflows, which are quicker.
	points := slices.DeleteFunc(trial.points(), func(p point) bool { return !p.After })
	require.GreaterOrEqual(t, len(points), 12)
	trial.checkEach(points)
}

// points runs the saga once, and returns the points of its steps.
func (s sagaTrial) points() []point {
	var points []point
	var mu sync.Mutex
	s.attempt(func(p point) verdict {
		mu.Lock()
		defer mu.Unlock()
		if p.Workflow == s.workflow && !p.Local {
			points = append(points, p)
		}
		return goOn
	})
	return points
}

func (s sagaTrial) checkEach(points []point) {
	for _, p := range points {
		if p.Activity != "Commit" { // it has no way to fail for good, and cannot be cancelled
			s.check("a failure "+p.String(), once(s.workflow, at(p.String()), always(failFinal)))
		}
		if p.After {
			s.check("a cancellation "+p.String(), once(s.workflow, at(p.String()), s.cancel))
		}
	}
}

type sagaTrial struct {
	*hooked
	workflow string
	command  []string
}

func (s sagaTrial) cancel(p point) verdict {
	assert.NoError(s, s.cluster.CancelWorkflow(context.Background(), p.WorkflowID, ""))
	if p.Activity == "Commit" {
		return goOn
	}
	return awaitCancel
}

// attempt puts the sandbox in the state that the saga starts from, and runs it under a hook.
func (s sagaTrial) attempt(hook func(point) verdict) (before sandbox.Sandbox, r result) {
	if s.workflow == "Rewind" {
		s.prompt("web", "The codeword is WALRUS.\n!echo draft > notes")
	} else {
		s.sh("web", "echo draft > notes")
	}
	if s.workflow == "RecycleResume" {
		s.ok("recycle", "web")
	}
	before = s.status("web")
	s.on(hook)
	defer s.on(nil)
	return before, s.run(s.command...)
}

func (s sagaTrial) check(fault string, hook func(point) verdict) {
	before, r := s.attempt(hook)
	after, notes, words := s.status("web"), "draft", "PELICAN"
	if r.code == 0 {
		// Only the commit, and a restart's checkpoint, may meet a fault and go on.
		require.Regexp(s, `cancellation after Recording the outcome|failure (before|after) Checkpointing$`, fault)
		require.Equal(s, sandbox.Running, after.State, fault)
		if s.workflow == "Reset" || s.workflow == "Rewind" {
			require.Contains(s, fault, "Recording the outcome")
			notes = ""
		}
	} else {
		failure := parse[struct{ Error sandbox.Error }](s.world, r).Error
		beforeIntent := []string{"Inspecting", "Planning the rewind", "Verifying the checkpoint"}
		require.True(s, failure.Compensated || slices.Contains(beforeIntent, failure.Step), "%s: %+v", fault, failure)
		require.Len(s, after.Conversations, len(before.Conversations), fault)
		if s.workflow == "Rewind" {
			words = "PELICAN, WALRUS"
		}
		require.Equal(s,
			[]any{before.State, before.Generation, before.ContainerID, before.Volumes},
			[]any{after.State, after.Generation, after.ContainerID, after.Volumes},
			fault)
	}
	require.Nil(s, after.Operation, fault)
	s.requireNoLeak()
	reply := s.prompt("web", "!cat notes 2>/dev/null; true\n"+askCodeword)
	require.Equal(s, strings.TrimSpace(notes+"\nI remember "+words+"."), reply.Reply, fault)
	require.Equal(s, sandbox.Native, reply.Memory, fault)
}

func TestAnUndoThatFailsLeavesTheErrorStateWithTheFiles(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web", w.script("test ! -e broken"))
	w.sh("web", "touch broken")
	require.False(t, w.fails(1, "restart", "web").Compensated)
	require.Contains(t, w.status("web").Error, "the way back failed too")
	w.sh("web", "rm broken")
	w.ok("restart", "web")
}

func TestTheLastSandboxIsRemovedThoughAnotherContainerJoinedItsNetwork(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	w.create("web")
	network := "respawn-" + w.installation()
	joined := w.engine.Run(t, "run", "--detach", "--init", "--network", network, w.image, "sleep", "1000")
	defer w.engine.Run(t, "rm", "--force", joined)
	w.ok("rm", "web", "--yes")
}

func TestARemovalThatFailsIsRetriedAndTheCapacityComesBack(t *testing.T) {
	t.Parallel()
	h := withHooks(t, testenv.Docker(t))
	h.create("web")
	var refusals atomic.Int32
	h.on(func(p point) verdict {
		if p.Activity == "RemoveStrays" && !p.After && refusals.Add(1) <= 2 {
			return failOnce
		}
		return goOn
	})
	h.ok("rm", "web", "--yes")
	require.EqualValues(t, 3, refusals.Load())
	h.requireNoLeak()
	testenv.Eventually(t, "the host runs nothing", func() bool {
		return asJSON[[]sandbox.Host](h.world, "hosts")[0].Running == 0
	})
}

func TestWhatIsTerminatedInTheUIIsRepaired(t *testing.T) {
	t.Parallel()
	h := withHooks(t, testenv.Docker(t))
	old := h.create("web", h.script(counting))
	h.prompt("web", "The codeword is PELICAN.")
	terminate := func(id string) verdict {
		assert.NoError(t, h.cluster.TerminateWorkflow(context.Background(), id, "", "by an operator"))
		return goOn
	}
	requireRepaired := func() {
		testenv.Eventually(t, "the old container is back", func() bool {
			box := h.status("web")
			return box.State == sandbox.Running && box.Operation == nil && box.ContainerID == old.ContainerID
		})
		h.requireNoLeak()
		h.requireRecall("web", sandbox.Native, "PELICAN")
	}

	h.on(once("Reset", at("after Starting"), func(p point) verdict { return terminate(p.WorkflowID) }))
	require.Contains(t, h.fails(1, "reset", "web", "--yes").Message, "terminated")
	requireRepaired()

	h.on(once("Reset", at("after Starting"), func(point) verdict { return cmp.Or(terminate("respawn/web"), awaitCancel) }))
	require.True(t, h.fails(1, "reset", "web", "--yes").Compensated)
	requireRepaired()

	turn := h.liveTurn("web", "a", "--request-id", "doomed")
	terminate("respawn/web/doomed")
	require.Equal(t, 1, turn().code)
	testenv.Eventually(t, "the turn is recorded", func() bool { return len(h.turns("web")) == 4 })
	require.Equal(t, sandbox.Interrupted, h.turns("web")[3].StopReason)
	requireRepaired()
}

func TestAGuestThatStallsCostsOnlyItsOwnSandbox(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	w.create("stalled")
	w.create("other")
	w.prompt("stalled", "The codeword is PELICAN.")
	const stallGuest = "guest=$PPID; (until [ -e stall ]; do sleep 0.05; done; kill -STOP $guest) >/dev/null 2>&1 &"
	w.sh("stalled", "echo unsaved > notes; "+stallGuest)
	w.engine.Run(t, "exec", w.status("stalled").ContainerID, "touch", "/workspace/project/stall")

	recycling := w.background("recycle", "stalled")
	require.Equal(t, "Noted.", w.prompt("other", "hello").Reply)
	require.Zero(t, recycling().code, recycling().stderr)
	require.Equal(t, "unsaved", w.sh("stalled", "cat notes"))
	w.requireRecall("stalled", sandbox.Native, "PELICAN")
	w.requireNoLeak()
}
