package testsuite_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func TestTheIdlePolicyTakesASandboxThroughEveryStage(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	w.create("web", "--idle-pause", "1s", "--idle-stop", "2s", "--idle-recycle", "3s")
	w.prompt("web", "The codeword is PELICAN.")
	for round := range 2 { // the policy holds after a resume too
		w.sh("web", fmt.Sprintf("sleep 1.5; echo %d >> late", round)) // it outlasts the timer, and writes last
		w.awaitState("web", sandbox.Recycled)
		w.requireNoLeak()
	}
	require.Equal(t, "0\n1", w.prompt("web", "!cat late").Reply)
	for _, workflow := range []string{"Pause", "Stop", "Recycle"} {
		require.NotEmpty(t, w.histories("WorkflowType = '"+workflow+"'"))
	}

	w.ok("set", "web", "--idle-archive", "4s")
	w.awaitState("web", sandbox.Archived)
	for _, command := range [][]string{
		{"prompt", "web", "hello"},
		{"resume", "web"},
		{"restart", "web"},
		{"exec", "web", "true"},
	} {
		w.fails(4, command...)
	}
	require.Len(t, w.turns("web"), 2)
	w.ok("cp", "web:late", "copied")
	require.Equal(t, "0\n1", w.file("copied"))
	w.ok("fork", "web", "again")
	w.requireRecall("again", sandbox.Native, "PELICAN")
}

func TestAtTheLimitTheSandboxIdleLongestGivesWayAndNeverABusyOne(t *testing.T) {
	t.Parallel()
	w := onDocker(t, "--max-running", "2")
	states := func() (all []sandbox.State) {
		for _, box := range asJSON[[]sandbox.Sandbox](w, "ls") {
			all = append(all, box.State)
		}
		return all
	}
	w.create("a")
	w.create("b")
	w.sh("a", "true")
	w.create("c")
	require.Equal(t, []sandbox.State{sandbox.Running, sandbox.Stopped, sandbox.Running}, states())

	turn := w.liveTurn("a", "turn")
	command := w.background("exec", "c", "--", "sh", "-c", gated("command"))
	w.awaitFile("c", "command.started")
	require.Equal(t, sandbox.CodeCapacity, w.fails(4, "prompt", "b", "hello").Code)
	require.Equal(t, sandbox.CodeCapacity, w.fails(4, w.creating("d")...).Code)

	w.sh("c", "touch command.go")
	require.Zero(t, command().code)
	w.prompt("b", "hello")
	w.ok("restart", "b")
	require.Equal(t, []sandbox.State{sandbox.Running, sandbox.Running, sandbox.Stopped}, states())
	w.sh("a", "touch turn.go")
	require.Zero(t, turn().code)
}

func TestATurnEndsAtItsTimeout(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web", "--turn-timeout", "1s")
	r := w.exits(1, "prompt", "web", "--json", "!sleep 1000")
	require.Equal(t, sandbox.TimedOut, parse[starter.Reply](w, r).StopReason)
	require.Contains(t, r.stderr, "turn_timeout")
}
