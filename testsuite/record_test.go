package testsuite_test

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// Promise 4: all that an agent does is on record, and its memory is what the result says.

func TestALongTurnThatIsLostKeepsItsEventsAndItsSession(t *testing.T) {
	t.Parallel()
	l := newLab(t, "--checkpoint-every", "1s")
	box := l.createAgent("web", sandbox.Claude)
	prompt := "The codeword is PELICAN. RUN[echo draft > notes; expr=$((6*7)); echo found-$expr]NUR " +
		"RUN[touch started; " + until("never") + "]NUR"
	turn := l.background("prompt", "web", "--json", prompt)
	l.awaitFile("web", "started")
	seen := len(l.histories("WorkflowType = 'Checkpoint'"))
	testenv.Eventually(t, "some seconds and periodic checkpoints have passed", func() bool {
		return len(l.histories("WorkflowType = 'Checkpoint' AND ExecutionStatus = 'Completed'")) > seen+5
	})
	l.dev.end(syscall.SIGKILL)
	l.remove(runtimes.Containers, box.ContainerID)
	l.remove(runtimes.Volumes, box.Volumes...)

	l.start()
	require.Equal(t, sandbox.Interrupted, parse[starter.Reply](l.world, turn()).StopReason)
	require.Contains(t, l.ok("log", "web").stdout, "found-42")
	require.Equal(t, "draft", l.sh("web", "cat notes"))
	_, request := l.requireKnows("web", sandbox.Bootstrap, "PELICAN")
	const toolResult = `"type":"tool_result"[^}]*found-42|found-42[^}]*"type":"tool_result"`
	require.Regexp(t, toolResult, request.Body, "it has its own session")
}

func TestWhatClaudeCodeDoesWhenAJobWakesItIsATurn(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.createAgent("web", sandbox.Claude)
	first := l.prompt("web", "The codeword is PELICAN. JOB["+until("/tmp/go")+"]BOJ THEN[echo mended > notes]NEHT")
	require.Equal(t, sandbox.OriginPrompt, first.Origin)
	require.Positive(t, first.Usage.CacheWriteTokens)
	l.sh("web", "touch /tmp/go")

	woken := l.awaitTurns("web", 2)[1]
	require.Equal(t,
		[]any{sandbox.OriginAgent, sandbox.EndTurn, "I see: pelican."},
		[]any{woken.Origin, woken.StopReason, woken.Reply})
	require.Positive(t, woken.Usage.OutputTokens)
	require.Contains(t, l.ok("diff", "web", "--turn", "2").stdout, "+mended")
	l.destroy("web")
	_, request := l.requireKnows("web", sandbox.Native, "PELICAN")
	require.Contains(t, request.Body, "<task-notification>")
	require.Equal(t, "mended", l.sh("web", "cat notes"))
}

func TestATurnThatTheAgentBeganIsRecordedWhoeverComesFirst(t *testing.T) {
	t.Parallel()
	h := withHooks(t, "")
	h.create("web")
	// With these refused, only the operation at hand can record the turn.
	refused := make(chan struct{}, 100)
	h.on(func(p point) verdict {
		if p.Workflow != "AgentTurn" || p.Activity != "FindOwnTurn" {
			return goOn
		}
		refused <- struct{}{}
		return failFinal
	})
	for i, next := range [][]string{
		{"prompt", "web", "Go on."},
		{"recycle", "web"},
		{"reset", "web", "--yes"},
		{"restart", "web"},
	} {
		word := fmt.Sprint("W", i)
		number := h.prompt("web", "&"+until(word)+"; printf 'codeword %s' "+word).Turn.Turn + 1
		h.sh("web", "touch "+word)
		<-refused
		h.ok(next...)
		reply := h.prompt("web", askCodeword)
		require.Contains(t, reply.Reply, word, next)
		require.Equal(t, sandbox.Native, reply.Memory, next)
		woken := h.turns("web")[number-1]
		wantReply := "The job has ended: codeword " + word
		require.Equal(t, []any{sandbox.OriginAgent, wantReply}, []any{woken.Origin, woken.Reply}, next)
		require.NotEmpty(t, woken.Checkpoint, next)
		for len(refused) > 0 {
			<-refused
		}
	}
}

func TestATurnThatTheAgentBeganWhileNoWorkerWasUpIsRecorded(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	gate := filepath.Join(w.home, "go")
	w.prompt("web", "&"+until(gate)+"; echo late | tee "+gate+".passed")
	w.dev.end(syscall.SIGKILL)
	w.write("go", "")
	testenv.Eventually(t, "the job has ended", func() bool { return w.file("go.passed") != "" })
	require.Equal(t, "The job has ended: late", w.start().awaitTurns("web", 2)[1].Reply)
}

// agentProcesses is a shell line that prints the command line of each process of an agent.
const agentProcesses = `for p in $(grep -la RESPAWN_CONVERSATION_I[D] /proc/[0-9]*/environ | cut -d/ -f3); ` +
	`do echo $p $(tr '\0' ' ' < /proc/$p/cmdline); done`

func TestAnAgentStaysWhileItHasJobsAndAStopNamesThem(t *testing.T) {
	t.Parallel()
	for agent := range models {
		t.Run(string(agent), func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.createAgent("web", agent, "-e", "RESPAWN_AGENT_IDLE=3s")
			l.prompt("web", "JOB[sleep 4321]BOJ")
			l.ok("new", "web/idle")
			l.prompt("web/idle", "Hello.")
			hasAgent := func(id string) bool {
				return l.run("exec", "web", "--", "sh", "-c", "grep -qa CONVERSATION_I[D]="+id+" /proc/[0-9]*/environ").code == 0
			}
			conversations := l.status("web").Conversations
			testenv.Eventually(t, "the agent with no job, which was used later, has gone", func() bool {
				return !hasAgent(conversations[1].ID)
			})
			require.Contains(t, l.sh("web", agentProcesses), "sleep 4321")

			require.Contains(t, l.ok("stop", "web").stderr, `jobs were ended before they had finished: "sleep 4321"`)
			l.prompt("web", "What happened?")
			require.Contains(t, l.heard("What happened?").Body, `finished: \"sleep 4321\"`)
		})
	}
}

func TestJobsThatTheIdlePolicyEndsAreNamedAtTheNextPrompt(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	w.create("web", "--image", w.engine.Image(t, testenv.User))
	w.prompt("web", "&sleep 4321\n!sleep 1234 >/dev/null 2>&1 &")
	w.ok("set", "web", "--idle-stop", "1s")
	w.awaitState("web", sandbox.Stopped)
	w.ok("set", "web", "--idle-stop", "1h")
	require.Contains(t, w.ok("prompt", "web", "Hello.").stderr, `"sleep 1234", "sleep 4321"`)
	require.NotContains(t, w.ok("prompt", "web", "Hello.").stderr, "sleep")
}

func TestWhatClaudeCodeWasToldToForgetStaysForgotten(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.createAgent("web", sandbox.Claude)
	l.prompt("web", "The codeword is ALPHA.")
	l.prompt("web", "/clear")
	l.prompt("web", "The codeword is BRAVO.")
	l.ok("restart", "web")
	l.requireKnows("web", sandbox.Native, "BRAVO")
	l.ok("fork", "web", "web/before", "--at", "1")
	l.requireKnows("web/before", sandbox.Native, "ALPHA")

	l.ok("recycle", "web")
	l.prompt("web", "/clear")
	l.ok("recycle", "web")
	l.prompt("web", "The codeword is CHARLIE.")
	l.destroy("web")
	for _, layer := range l.objects("web", "sessions/*") {
		require.NoError(t, os.Remove(layer))
	}
	l.requireKnows("web", sandbox.Bootstrap, "CHARLIE")
}

func TestTheNextPromptGetsAnAgentThatWorks(t *testing.T) {
	t.Parallel()
	for agent, program := range map[sandbox.AgentName]string{
		sandbox.Claude: "linux-[a-z0-9]*/claude",
		sandbox.Codex:  "/codex ",
		sandbox.Gemini: "gemini --acp",
	} {
		t.Run(string(agent), func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.createAgent("web", agent)
			l.prompt("web", "The codeword is PELICAN.")
			signalCLI := func(signal string) string {
				// A CLI may have short-lived processes of its own program, so not each is still there to be signalled.
				pids := "$(" + agentProcesses + " | grep -e '" + program + "' | cut -d' ' -f1)"
				return "for pid in " + pids + "; do kill -" + signal + " $pid && hit=yes; done; test $hit"
			}
			for _, breakage := range []string{signalCLI("KILL"), signalCLI("STOP"), "cd /; rm -rf /workspace/project"} {
				l.sh("web", breakage)
				l.requireKnows("web", sandbox.Native, "PELICAN")
			}
			l.prompt("web", "RUN[pwd > /tmp/folder]NUR")
			require.Equal(t, sandbox.ProjectDir, l.sh("web", "cat /tmp/folder"))

			turn := l.background("prompt", "web", "RUN[touch /tmp/started; sleep 1000]NUR")
			l.awaitFile("web", "/tmp/started")
			l.sh("web", signalCLI("KILL"))
			require.Equal(t, 1, turn().code)
			require.Contains(t, l.prompt("web", "Go on.").Reply, "pelican")

			l.sh("web", "cd /; rm -rf /workspace/project")
			l.ok("recycle", "web")
			l.requireKnows("web", sandbox.Native, "PELICAN")
			require.Equal(t, sandbox.ProjectDir, l.sh("web", "ls -A; pwd"))
		})
	}
}
