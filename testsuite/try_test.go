package testsuite_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// tries runs a try that must end with a code, and returns its result.
func (w *world) tries(code int, args ...string) starter.Tried {
	w.Helper()
	return parse[starter.Tried](w, w.exits(code, append([]string{"try", "--json"}, args...)...))
}

// states lists every sandbox, as in "web running".
func (w *world) states() (states []string) {
	w.Helper()
	for _, box := range asJSON[[]sandbox.Sandbox](w, "ls") {
		states = append(states, box.Name+" "+string(box.State))
	}
	return states
}

// ranking lists attempts, as in "web-try1 passed".
func ranking(tried starter.Tried) (ranked []string) {
	for _, attempt := range tried.Attempts {
		ranked = append(ranked, attempt.Sandbox+" "+string(attempt.Stage))
	}
	return ranked
}

// countToModel has each attempt of the scripted agent write as many lines as its model's name says.
const countToModel = "!seq $SCRIPTED_MODEL > count"

func TestTryRanksItsAttemptsAndAdoptKeepsOneUntilItIsRewound(t *testing.T) {
	t.Parallel()
	w := onProcesses(t).withGitUser()
	p := w.newProject(t, "web", "repo app; echo '*.log' > .gitignore; save")
	p.upload(w.script("date >> setup.log"))
	w.create("web-try2")
	w.prompt("web", "The codeword is PELICAN.\n!echo one >> a")
	require.Equal(t, []string{"modified a"}, p.apply())
	w.sh("web", "echo by hand > edit")
	before := w.status("web")

	const prompt = "The codeword is WALRUS.\n" + countToModel
	const check = "cat edit; touch left-by-check; grep -qx 3 count"
	args := []string{"web", prompt, "-n", "4", "--model", "9,2,3", "--check", check, "--request-id", "first"}
	tried := w.tries(0, args...)
	require.Equal(t, []string{"web-try4 passed", "web-try1 passed", "web-try5 passed", "web-try3 failed"}, ranking(tried))
	best := tried.Attempts[0]
	require.Equal(t, []any{"scripted", "3", "by hand\n", 1, 3},
		[]any{best.Agent, best.Model, best.CheckOutput, *best.FilesChanged, best.Insertions})
	require.Empty(t, tried.Kept)
	require.Equal(t, tried, w.tries(0, args...), "a repeat makes no more attempts")
	require.Equal(t, []string{
		"web running", "web-try1 stopped", "web-try2 running", "web-try3 stopped", "web-try4 stopped", "web-try5 stopped",
	}, w.states())
	require.Equal(t, before.Conversations, w.status("web").Conversations)
	w.sh("web", "test ! -e count; echo ignored >> server.log")

	require.Contains(t, w.fails(4, "adopt", "web", "web-try2").Message, "no attempt")
	w.sh("web-try4", "echo in the attempt > later")
	require.Contains(t, w.ok("adopt", "web", "web-try4").stderr, "respawn rewind web/main --to 1")
	require.Equal(t, []string{"web running", "web-try2 running"}, w.states())
	require.NotContains(t, w.ok("ls").stdout, "before-adopt")
	w.create("web-try1")
	require.Equal(t,
		[]string{"these attempts have since been adopted or removed: web-try4, web-try1, web-try5, web-try3"},
		w.tries(0, args...).Notices)
	w.ok("rm", "web-try1", "--yes")
	require.Contains(t, w.ok("diff", "web", "--turn", "2").stdout, "+3")
	p.local("line a 1 mine; echo mine too >> a")
	require.Equal(t, []string{"added count", "added edit", "added later", "added left-by-check"}, p.apply(),
		"the working tree keeps its base, or the end of a would conflict")
	w.ok("recycle", "web")
	w.requireRecall("web", sandbox.Native, "PELICAN, WALRUS")
	require.Equal(t, "3", w.prompt("web", "model?").Reply)

	w.ok("rewind", "web", "--to", "1")
	require.Equal(t, "a\nb\nedit\nserver.log\nsetup.log", w.sh("web", "ls"))
	w.requireRecall("web", sandbox.Native, "PELICAN")
	require.Equal(t, "none", w.prompt("web", "model?").Reply)
	w.requireNoLeak()
}

func TestAdoptRefusesAnOriginalThatHasChangedUnlessItIsForced(t *testing.T) {
	t.Parallel()
	w := onProcesses(t).withGitUser()
	p := w.newProject(t, "web", "repo app")
	p.upload()
	w.tries(0, "web", "!echo won > result", "-n", "2")
	refusal := func() string { return w.fails(4, "adopt", "web", "web-try1").Message }

	p.remote("echo mine >> a")
	require.Contains(t, refusal(), "these files differ: a")
	p.remote("git stash -q")
	require.Contains(t, refusal(), "other commits or branches")
	p.remote("git stash pop -q")
	w.prompt("web", "The codeword is PELICAN.")
	require.Contains(t, refusal(), "gone on to turn 1")
	w.ok("new", "web/other")
	require.Contains(t, w.fails(4, "adopt", "web/other", "web-try1").Message, "no attempt")

	w.ok("recycle", "web")
	adopted := w.operate("adopt", "web", "web-try1", "--force")
	require.Equal(t, "won", p.remote("cat result; git diff --quiet"))
	require.Equal(t, "!echo won > result", w.turns("web")[0].Prompt)
	w.requireRecall("web/"+adopted.Kept.Name, sandbox.Native, "PELICAN")
	_, wayBack, _ := strings.Cut(strings.Join(adopted.Notices, ""), "respawn restore ")
	restore, _, _ := strings.Cut("restore "+wayBack, " &&")
	w.ok(strings.Fields(restore)...)
	require.Equal(t, "mine", p.remote("tail -1 a; test ! -e result"))
}

func TestAFailingCheckGoesBackToItsAgentAndOneFailureEndsNoOtherAttempt(t *testing.T) {
	t.Parallel()
	const secret = "a-secret-that-a-check-prints"
	w := newWorld(t, "")
	w.write("secrets.env", "TOKEN="+secret+"\n")
	w.start().create("web", "--secret", "TOKEN")
	// The scripted agent runs the line of the output that starts with "!".
	const check = `test -e fixed && exit; seq 100000; echo $TOKEN; ` +
		`echo '!test $SCRIPTED_MODEL = able && touch fixed'; false`

	// There is no claude to start on this runtime.
	tried := w.tries(0, "web", "Use "+secret, "--agent", "scripted,scripted,claude", "--model", "unable,able,absent",
		"--check", check, "--retries", "2")
	require.Equal(t, []string{"web-try2 passed", "web-try1 failed", "web-try3 failed"}, ranking(tried))
	able, unable, absent := tried.Attempts[0], tried.Attempts[1], tried.Attempts[2]
	require.Equal(t, []int{2, 3, 0}, []int{able.Turns, unable.Turns, absent.Turns})
	require.Equal(t, "the check exited 1", unable.Error)
	require.Len(t, unable.CheckOutput, sandbox.MaxCheckOutputBytes)
	require.Contains(t, unable.CheckOutput, "100000\n"+masked(secret))
	require.NotEmpty(t, absent.Error)
	require.Equal(t, []string{"web running", "web-try1 stopped", "web-try2 stopped"}, w.states())

	late := w.tries(1, "web", "hello", "-n", "1", "--check", "sleep 600", "--check-timeout", "1s", "--keep-best")
	require.Equal(t, "the check did not end within 1s", late.Attempts[0].Error)
	require.Empty(t, late.Kept)
	require.Contains(t, w.fails(2, "try", "web", "hello", "--check", "echo "+secret).Message, "value of a secret")
	w.requireNoSecret(secret)

	for _, mistake := range [][]string{
		{"-n", "17"}, {"-n", "0"}, {"--retries", "1"}, {"--check", " "}, {"--check", ""}, {"--agent", "clod"},
		{"-n", "1", "--model", "a,b"}, {"--check", "true", "--check-timeout", "never"},
	} {
		w.exits(2, append([]string{"try", "web", "hello"}, mistake...)...)
	}
	w.exits(3, "try", "web/absent", "hello")
	turn := w.liveTurn("web", "a")
	require.Contains(t, w.fails(4, "try", "web", "hello").Message, "respawn wait")
	w.sh("web", "touch a.go")
	require.Zero(t, turn().code)
}

func TestAttemptsWaitForRoomInALiveTable(t *testing.T) {
	t.Parallel()
	w := onProcesses(t, "--max-running", "1")
	w.create("web")
	prompts, goAhead := filepath.Join(w.home, "prompts"), filepath.Join(w.home, "go")
	prompt := fmt.Sprintf("!echo x >> %s; %s; echo done > result", prompts, until(goAhead))
	screen := w.onTerminal(nil, "try", "web", prompt, "--keep-best")
	screen.expect("", "no host has room yet")
	testenv.Eventually(t, "one attempt has its prompt", func() bool { return w.file("prompts") == "x" })
	w.write("go", "")
	screen.expect("", "web has adopted web-try1")
	require.Zero(t, screen.exitCode())
	require.Equal(t, "x\nx\nx", w.file("prompts"))
	require.Equal(t, "done", w.sh("web", "cat result"))
	require.Equal(t, []string{"web running"}, w.states())
}

func TestCancellingATrialRemovesAllThatItMade(t *testing.T) {
	t.Parallel()
	w := onProcesses(t, "--sweep-every", "2s")
	w.create("web")
	w.prompt("web", "!touch bug")
	begun := filepath.Join(w.home, "begun")
	hang := "touch " + begun + "; sleep 600"
	awaitBegun := func() {
		testenv.Eventually(t, "the work has begun", func() bool { return os.Remove(begun) == nil })
	}
	requireNothingLeft := func() {
		require.Equal(t, []string{"web running"}, w.states())
		w.requireNoLeak()
	}

	for _, args := range [][]string{
		{"try", "web", "!" + hang, "-n", "1"},
		{"bisect", "web", "--", "sh", "-c", hang},
		{"run", "hello", "--agent", "scripted", "--check", hang},
	} {
		command := w.command(args...)
		wait := w.begin(command)
		awaitBegun()
		require.NoError(t, command.Process.Signal(os.Interrupt))
		require.Equal(t, 1, wait().code)
		require.Contains(t, wait().stderr, "the "+args[0]+" was cancelled; all that it made is removed")
		requireNothingLeft()
	}

	run := asJSON[starter.Ran](w, "run", "!"+hang, "--agent", "scripted", "--detach")
	awaitBegun()
	require.Equal(t, "Run "+run.RequestID+" is aborted", w.ok("abort", run.Sandbox).stdout)
	requireNothingLeft()

	// An attempt's name passes to a sandbox that is none of the try's.
	w.ok("try", "web", "!test $SCRIPTED_MODEL = quick || { "+hang+"; }",
		"--model", "quick,slow", "-d", "--request-id", "t")
	awaitBegun()
	w.awaitState("web-try1", sandbox.Stopped)
	require.Contains(t, w.fails(4, "adopt", "web", "web-try1").Message, "still running")
	w.ok("rm", "web-try1", "--yes")
	w.create("web-try1")
	require.Equal(t, "Try t is aborted", w.ok("abort", "web").stdout)
	w.ok("rm", "web-try1", "--yes")
	requireNothingLeft()

	w.ok("bisect", "web", "--detach", "--request-id", "terminated", "--", "sh", "-c", hang)
	awaitBegun()
	require.NoError(t, w.temporal().TerminateWorkflow(t.Context(), "respawn/web/terminated", "", "by an operator"))
	testenv.Eventually(t, "a sweep has removed its sandbox", func() bool { return len(w.states()) == 1 })
	requireNothingLeft()
}

func TestAUsersTrialsKeepToItsQuotaAndAreItsOwn(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	alice, _ := w.teammate("alice", "--max-sandboxes", "3")
	bob, _ := w.teammate("bob")
	alice.create("web")

	require.Equal(t, sandbox.CodeCapacity, alice.fails(4, "try", "web", "hello").Code)
	alice.tries(0, "web", "!touch tried", "-n", "2")
	attempt := w.status("web-try1")
	require.Equal(t, "alice", attempt.Owner)
	require.NotNil(t, attempt.ActiveEgress)
	require.Equal(t, "alice", w.turns("web-try1")[0].By)
	run := []string{"run", "!echo hers > notes", "--agent", "scripted"}
	alice.exits(4, run...)
	bob.exits(3, "try", "web", "hello")
	bob.exits(3, "bisect", "web", "--", "false")
	bob.create("his")
	bob.exits(3, "adopt", "his", "web-try1")

	alice.ok("adopt", "web", "web-try2")
	require.Equal(t, []string{"web running"}, alice.states())
	run = append(run, "--request-id", "hers")
	require.Contains(t, alice.ok(run...).stdout, "+hers")
	require.Empty(t, bob.exits(3, run...).stdout)
}

func TestRealAgentsTryAndTheWinnerIsRememberedNatively(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.createAgent("web", sandbox.Claude)
	l.prompt("web", "The codeword is PELICAN.")
	dealt := func(agents ...sandbox.AgentName) []string {
		var names, modelNames []string
		for _, agent := range agents {
			names = append(names, string(agent))
			modelNames = append(modelNames, models[agent][0])
		}
		return []string{"--agent", strings.Join(names, ","), "--model", strings.Join(modelNames, ","), "--keep-best"}
	}

	// The stand-in model asks for a command only once, so whichever attempt comes first is the only one to pass.
	args := []string{"web", "The codeword is WALRUS. RUN[echo won > result]NUR", "-n", "3", "--check", "cat result"}
	tried := l.tries(0, append(args, dealt(sandbox.Claude, sandbox.Codex)...)...)
	var agents []string
	for i, attempt := range tried.Attempts {
		require.Equal(t, i == 0, attempt.Passed, attempt)
		require.NotZero(t, attempt.Usage.OutputTokens, attempt)
		agents = append(agents, attempt.Agent)
	}
	require.ElementsMatch(t, []string{"claude", "codex", "claude"}, agents)
	require.Equal(t, tried.Attempts[0].Sandbox, tried.Kept)
	require.Equal(t, []string{"web running"}, l.states())
	require.Equal(t, "won", l.sh("web", "cat result"))
	l.requireKnows("web", sandbox.Native, "PELICAN", "WALRUS")

	winner, other := sandbox.AgentName(agents[0]), sandbox.Codex
	if winner == sandbox.Codex {
		other = sandbox.Claude
	}
	l.tries(0, append([]string{"web", "The codeword is OTTER.", "-n", "1"}, dealt(other)...)...)
	l.requireKnows("web", sandbox.Native, "OTTER", "PELICAN", "WALRUS")
	require.Equal(t, string(winner), l.operate("rewind", "web", "--to", "3").Made.Agent)
	l.requireKnows("web", sandbox.Native, "PELICAN", "WALRUS")
}
