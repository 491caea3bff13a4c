package testsuite_test

import (
	"encoding/json"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// attachScripted returns once the scripted agent's terminal takes prompts.
func (w *world) attachScripted(conversation string, flags ...string) *pane {
	w.Helper()
	p := w.inTmux(append([]string{"attach", conversation}, flags...)...)
	p.await("scripted>")
	return p
}

func (w *world) uploadPrompt(box, text string) wire.Prompt {
	w.Helper()
	var uploaded api.Uploaded
	require.NoError(w, json.Unmarshal([]byte(w.api(200, "POST /sandboxes/"+box+"/uploads?kind=prompt", text)), &uploaded))
	return wire.Prompt{Upload: uploaded.Checksum}
}

func (p *pane) detach() {
	p.Helper()
	p.press("C-]")
	p.await("exit code 0")
}

// readyForInput is what each agent's interface shows once it takes a prompt.
var readyForInput = map[sandbox.AgentName]string{
	sandbox.Claude: "bypass permissions on",
	sandbox.Codex:  "gpt-5.1 default",
	sandbox.Gemini: "Type your message",
}

func TestRealAgentsInTheirOwnTerminals(t *testing.T) {
	t.Parallel()
	shared := newLab(t)
	for agent, ready := range readyForInput {
		t.Run(string(agent), func(t *testing.T) {
			l, box := shared.in(t), string(agent)
			l.createAgent(box, agent)
			l.prompt(box, "The codeword is ALPHA.")

			first := l.inTmux("attach", box)
			first.await("The codeword is ALPHA.")
			first.await(ready)
			typed := "The codeword is PELICAN. RUN[echo " + box + " > notes; printenv]NUR"
			first.paste(typed)
			first.pressEnterUntil("I see: alpha pelican.")
			first.close()

			second := l.inTmux("attach", box)
			second.await("I see: alpha pelican.")
			second.await(ready)
			second.detach()
			turn := l.awaitTurns(box, 2)[1]
			require.Equal(t, sandbox.OriginAttach, turn.Origin)
			require.Equal(t, []string{typed, "I see: alpha pelican."}, []string{turn.Prompt, turn.Reply})
			require.Equal(t, sandbox.EndTurn, turn.StopReason)
			require.NotZero(t, turn.Usage.OutputTokens)

			l.destroy(box)
			_, request := l.requireKnows(box, sandbox.Native, "ALPHA", "PELICAN")
			require.NotContains(t, request.Body, marker)
			require.Equal(t, box, l.sh(box, "cat notes"))
			l.requireNoSecret(madeUpKey)
			l.ok("rm", box, "--yes")
		})
	}
}

func TestAPromptIsRefusedWhileSomeoneIsAttachedAndTakesOverOnceTheyHaveLeft(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	w.ok("new", "web/other")
	require.Contains(t, w.exits(2, "attach", "web").stderr, "needs a terminal")

	first := w.attachScripted("web")
	first.enter("The codeword is PELICAN")
	w.awaitTurns("web", 1)
	require.Regexp(t, `web +running +attached`, w.ok("ls").stdout)
	for _, refused := range [][]string{
		{"prompt", "web", "Hello"}, {"steer", "web", "Hello"}, {"rewind", "web", "--keep-files"},
	} {
		require.Contains(t, w.fails(4, refused...).Message, "someone is attached", refused)
	}
	// The guest refuses too, as it must for a prompt that was admitted before anyone attached.
	_, err := w.dispatcher().Run(t.Context(), wire.Request{
		ID: "earlier", Op: wire.Turn, Sandbox: "web", Conversation: "main", Prompt: w.uploadPrompt("web", "Hello"),
	})
	require.ErrorContains(t, err, "someone is attached")
	w.prompt("web/other", "Hello")

	second := w.attachScripted("web", "--detach-keys", "ctrl-p,q")
	first.await("someone has attached from another terminal")
	second.enter("!" + gated("gate"))
	w.awaitFile("web", "gate.started")
	second.press("C-p", "q")
	second.await("exit code 0")

	// The turn goes on with nobody attached, and the prompt comes after it.
	w.exits(124, "wait", "web", "--timeout", "1ms")
	waitForPrompt := w.background("prompt", "web", askCodeword)
	w.sh("web", "touch gate.go")
	require.Contains(t, waitForPrompt().stdout, "PELICAN")
	turns := w.turns("web")
	require.Equal(t, []sandbox.Origin{sandbox.OriginAttach, sandbox.OriginAttach, sandbox.OriginPrompt},
		[]sandbox.Origin{turns[0].Origin, turns[1].Origin, turns[2].Origin})
	require.Equal(t, "passed gate", turns[1].Reply)
	require.Equal(t, sandbox.Native, turns[2].Memory)
	require.Equal(t, "The codeword is PELICAN", w.status("web").Conversations[0].Title)
}

func TestATerminalOutlivesTheWorkerAndAPause(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	p := w.attachScripted("web")
	p.enter("!echo agent $PPID")
	agentProcess := w.awaitTurns("web", 1)[0].Reply

	w.dev.end(syscall.SIGKILL)
	p.await("The connection was lost")
	w.start()
	testenv.Eventually(t, "the screen is drawn again", func() bool { return !p.shows("The connection was lost") })
	p.await(agentProcess)
	p.detach()

	w.ok("pause", "web")
	p = w.attachScripted("web")
	p.enter("!echo agent $PPID # again")
	require.Equal(t, agentProcess, w.awaitTurns("web", 2)[1].Reply)

	w.ok("restart", "web")
	p.await("the terminal was closed: the sandbox's processes were ended")
	p.await("exit code 1")
}

func TestCancelEndsATurnInATerminal(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	p := w.attachScripted("web")
	p.enter("!" + gated("never"))
	testenv.Eventually(t, "the turn is live", func() bool { return w.status("web").Conversations[0].Live })
	w.ok("cancel", "web")
	require.Equal(t, sandbox.Cancelled, w.turns("web")[0].StopReason)
	p.await("its turn was cancelled")

	p = w.attachScripted("web")
	p.press("C-d")
	p.await("The agent has quit")
	p.await("exit code 0")
}

func TestATurnInATerminalHasItsDiffAndCanBeRewound(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	w.sh("web", "echo mine > before")
	p := w.attachScripted("web")
	p.enter("!echo one > notes # The codeword is ALPHA")
	w.awaitTurns("web", 1)
	p.enter("!echo two > notes # The codeword is BRAVO")
	w.awaitTurns("web", 2)
	require.NotContains(t, w.ok("diff", "web", "--turn", "1").stdout, "mine")
	require.Contains(t, w.ok("diff", "web").stdout, "-one\n+two")

	w.ok("rewind", "web")
	p.await("the terminal was closed")
	require.Equal(t, "one", w.sh("web", "cat notes"))
	w.requireRecall("web", sandbox.Native, "ALPHA")
}

func TestAQueuedTurnStartsFromTheFilesOfTheOneBefore(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	p := w.attachScripted("web")
	p.enter("!" + gated("first"))
	w.awaitFile("web", "first.started")
	p.enter("!" + gated("second"))
	w.sh("web", "touch first.go")
	w.awaitTurns("web", 1)
	w.sh("web", "touch second.go")
	w.awaitTurns("web", 2)
	w.ok("rewind", "web", "--yes")
	w.sh("web", "test -e first.started && test ! -e second.go")
}

func TestASessionThatAToolMakesDoesNotBecomeTheConversations(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	const nestedRun = `echo '{"session":"n","kind":"user_message_chunk","text":"Hi"}' > $SCRIPTED_HOME/sessions/n.jsonl; `
	w.ok("cp", w.write("nested.sh", nestedRun+gated("nested")), "web:nested.sh")
	p := w.attachScripted("web")
	p.enter("The codeword is PELICAN")
	p.enter("!sh nested.sh")
	w.awaitFile("web", "nested.started")
	p.detach()
	w.status("web") // This has the guest read the files.
	w.sh("web", "touch nested.go")
	w.requireRecall("web", sandbox.Native, "PELICAN")
	require.Len(t, w.turns("web"), 3)
}

func TestAttachThawsAPromptsTurnAndWaitsForIt(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	turn := w.liveTurn("web", "a")
	w.ok("pause", "web")
	p := w.inTmux("attach", "web")
	w.awaitState("web", sandbox.Running)
	w.sh("web", "touch a.go")
	require.Zero(t, turn().code)
	p.await("passed a\nscripted>")
}

func TestOnlyATerminalThatWasLeftGivesWayToTheIdlePolicy(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("held")
	w.create("left")
	w.attachScripted("held")
	left := w.attachScripted("left")
	left.enter("The codeword is PELICAN")
	left.await("Noted.")
	left.detach()
	for _, box := range []string{"held", "left"} {
		w.ok("set", box, "--idle-pause", "1s", "--idle-stop", "2s", "--idle-recycle", "3s")
	}
	w.awaitState("left", sandbox.Recycled)
	require.Equal(t, sandbox.Running, w.status("held").State)
	w.requireRecall("left", sandbox.Native, "PELICAN")
}

func TestTurnsThatPileUpInATerminalAreAllRecordedAndNoneLeaksIntoAnEarlierOne(t *testing.T) {
	t.Parallel()
	h := withHooks(t, "")
	h.create("web")
	h.on(func(p point) verdict {
		if p.Workflow == "AgentTurn" && p.Activity == "FindOwnTurn" {
			return failFinal
		}
		return goOn
	})
	for i, next := range [][]string{{"recycle", "web"}, {"prompt", "web", "Go on."}} {
		before := len(h.turns("web"))
		p := h.attachScripted("web")
		words := [][]string{{"ALPHA", "BRAVO"}, {"CHARLIE", "DELTA"}}[i]
		p.enter("The codeword is " + words[0])
		p.enter("The codeword is " + words[1] + ", so which codewords are there?")
		p.await(words[0] + ", " + words[1] + ".")
		p.detach()
		h.ok(next...)
		turns := h.turns("web")[before:]
		require.Contains(t, turns[0].Prompt, words[0])
		require.Contains(t, turns[1].Prompt, words[1])
	}
	h.requireRecall("web", sandbox.Native, "ALPHA, BRAVO, CHARLIE, DELTA")
	h.ok("fork", "web", "web/early", "--at", "3")
	h.requireRecall("web/early", sandbox.Bootstrap, "ALPHA, BRAVO, CHARLIE")

	h.ok("fork", "web", "web/behind", "--at", "1")
	h.inTmux("attach", "web/behind").await("respawn prompt web/behind")
}
