package testsuite_test

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
)

// Every workflow that a request runs is cancelled at each of its steps, the quick ones too. Restart, reset,
// resume and a rewind of the files are held to more in faults_test.go.
func TestACancellationAtAnyStepEndsTheRequestAndLeavesASandboxThatWorks(t *testing.T) {
	t.Parallel()
	for workflow, trial := range map[string]struct{ before, command []string }{
		"Create":             {command: []string{"create", "made", "--agent", "scripted"}},
		"Fork":               {command: []string{"fork", "web", "made"}},
		"NewConversation":    {command: []string{"new", "web/made"}},
		"Summarize":          {command: []string{"fork", "web", "web/made", "--summary"}},
		"Set":                {command: []string{"set", "web", "--label", "a=b"}},
		"Pause":              {command: []string{"pause", "web"}},
		"Stop":               {command: []string{"stop", "web"}},
		"Recycle":            {command: []string{"recycle", "web"}},
		"Checkpoint":         {command: []string{"checkpoint", "web"}},
		"Restore":            {command: []string{"restore", "web", "--yes", "--checkpoint"}},
		"Sync":               {command: []string{"sync", "web", "--dir", "app"}},
		"Steer":              {command: []string{"steer", "web", "Hello."}},
		"Cancel":             {command: []string{"cancel", "web"}},
		"Abort":              {command: []string{"abort", "web"}},
		"Turn":               {before: []string{"stop", "web"}, command: []string{"prompt", "web", "Hello."}},
		"Archive":            {before: []string{"fork", "web", "made"}, command: []string{"archive", "made", "--yes"}},
		"Remove":             {before: []string{"fork", "web", "made"}, command: []string{"rm", "made", "--yes"}},
		"RemoveConversation": {before: []string{"new", "web/made"}, command: []string{"rm", "web/made", "--yes"}},
		"Rewind": {
			before:  []string{"prompt", "web", "Hello."},
			command: []string{"rewind", "web", "--keep-files"},
		},
	} {
		t.Run(workflow, func(t *testing.T) {
			t.Parallel()
			h := withHooks(t, "")
			h.create("web")
			checkpoint := h.prompt("web", "The codeword is A.\n!echo draft > notes").Checkpoint
			if workflow == "Restore" {
				trial.command = append(trial.command, checkpoint)
			}
			for step, cancelled := 1, true; cancelled; step++ {
				if trial.before != nil {
					h.ok(trial.before...)
				}
				if workflow == "Sync" {
					h.write("app/edit", strconv.Itoa(step)) // With nothing new, no workflow would run.
				}
				cancelled = h.cancelAt(workflow, step, trial.command)
				require.True(t, cancelled || step > 1, "the hook saw no step")
				for _, made := range []string{"made", "web/made"} {
					require.Contains(t, []int{0, 3}, h.run("rm", made, "--yes").code, "step %d", step)
				}
				reply := h.prompt("web", "!cat notes\n"+askCodeword)
				require.Equal(t, []any{"draft\nI remember A.", sandbox.Native}, []any{reply.Reply, reply.Memory}, "step %d", step)
			}
			h.requireNoLeak()
			require.NotContains(t, strings.ToLower(h.logs()), "panic")
		})
	}
}

// cancelAt runs a command, and cancels its workflow as that begins its nth step, if it has so many.
func (h *hooked) cancelAt(workflow string, n int, command []string) bool {
	h.Helper()
	var begun atomic.Int64
	h.on(func(p point) verdict {
		if p.Workflow == workflow && !p.After && begun.Add(1) == int64(n) {
			assert.NoError(h, h.cluster.CancelWorkflow(context.Background(), p.WorkflowID, ""))
		}
		return goOn
	})
	defer h.on(nil)
	r := h.run(append(slices.Clone(command), "--json")...)
	if r.code != 0 {
		failure := parse[struct{ Error sandbox.Error }](h.world, r).Error
		require.Equal(h, sandbox.CodeCancelled, failure.Code, "step %d: %s", n, r.stdout)
	}
	return begun.Load() >= int64(n)
}

// failAlways has an activity fail in a way that is tried again, and returns what waits until it has.
func (h *hooked) failAlways(workflow, activity string) (await func()) {
	var failed atomic.Bool
	h.on(func(p point) verdict {
		if p.Workflow != workflow || p.Activity != activity {
			return goOn
		}
		failed.Store(true)
		return failOnce
	})
	return func() { testenv.Eventually(h, activity+" has failed", failed.Load) }
}

func TestTheWaitsBetweenStepsCanBeCancelled(t *testing.T) {
	t.Parallel()
	h := withHooks(t, "")
	requireCancelled := func(wait func() result, what string) {
		t.Helper()
		require.Equal(t, sandbox.CodeCancelled, parse[struct{ Error sandbox.Error }](h.world, wait()).Error.Code, what)
	}

	h.create("web")
	turn, stuck := h.liveTurn("web", "a"), h.failAlways("Turn", "Save")
	restart := h.background("restart", "web", "--json")
	stuck()
	h.ok("abort", "web")
	requireCancelled(restart, "a restart that waits for a turn to be recorded")
	h.ok("rm", "web", "--yes")
	requireCancelled(turn, "a turn that cannot be recorded")

	h.create("web")
	stuck = h.failAlways("Stop", "Commit")
	stop := h.background("stop", "web", "--json")
	stuck()
	h.ok("rm", "web", "--yes")
	requireCancelled(stop, "a commit that cannot be written")

	h.on(nil)
	other := h.join("other", "")
	h.ok("drain", "local")
	h.create("away")
	other.dev.end(syscall.SIGKILL)
	restart = h.background("restart", "away", "--json")
	h.awaitStep("away", "Inspecting")
	h.ok("abort", "away")
	requireCancelled(restart, "a restart that waits for its host")
	require.NotContains(t, strings.ToLower(h.logs()), "panic")
}

func TestAnAgentGetsNoPermissionOnceItsTurnIsCancelled(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web", w.awkward("asks")...)
	wait := w.liveTurn("web", "work")
	w.awaitFile("web", "at-prompt")
	w.ok("cancel", "web")
	wait()
	require.Equal(t, "selected", w.sh("web", "cat at-prompt"))
	require.Equal(t, "cancelled", w.sh("web", "cat at-cancel"))
}
