package testsuite_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// plantInFile runs a turn for each word, which puts it in the agent's memory and in the file words.
func (w *world) plantInFile(conversation string, words ...string) {
	w.Helper()
	for _, word := range words {
		w.prompt(conversation, fmt.Sprintf("The codeword is %s.\n!echo %[1]s >> words", word))
	}
}

func (w *world) words(name string) string {
	w.Helper()
	return strings.Join(strings.Fields(w.sh(name, "cat words 2>/dev/null; true")), " ")
}

// heard runs a turn, and returns all that the scripted agent's session then holds.
func (w *world) heard(conversation string) string {
	w.Helper()
	reply := w.prompt(conversation, "Hello.")
	return w.prompt(conversation, `!cat "$SCRIPTED_HOME"/sessions/`+reply.ACPSessionID+"*").Reply
}

var wayBack = regexp.MustCompile(`to return to turns? [\d-]+: respawn (restore .*) && respawn chat (\S+)`)

// followWayBack runs the restore that a rewind has printed, and returns the conversation that it says to go on in.
func (w *world) followWayBack(rewound result) string {
	w.Helper()
	printed := wayBack.FindStringSubmatch(rewound.stderr)
	require.NotNil(w, printed, rewound.stderr)
	w.ok(strings.Fields(printed[1])...)
	return printed[2]
}

func TestRewind(t *testing.T) {
	t.Parallel()
	shared := onProcesses(t).withGitUser()

	t.Run("takes files and memory back, and prints a way to return that works", func(t *testing.T) {
		w := shared.in(t)
		w.create("plain")
		w.plantInFile("plain", "ALPHA")
		const text = "The codeword is BRAVO.\n!echo BRAVO >> words\n&sleep 1000; echo BRAVO"
		dropped := asJSON[starter.Reply](w, "prompt", "plain", text, "--request-id", "regretted")
		oldID := w.status("plain").Conversations[0].ID

		rewound := w.ok("rewind", "plain", "--request-id", "once")
		require.Equal(t, "plain/main is rewound; the agent knows it natively, up to turn 1", rewound.stdout)
		require.Contains(t, rewound.stderr, "the files are as they were at the end of turn 1")
		require.NotContains(t, rewound.stderr, "also undid")
		repeated := w.operate("rewind", "plain", "--request-id", "once")
		require.Equal(t, []any{1, 2, oldID}, []any{repeated.Made.Turns, repeated.Kept.Turns, repeated.Kept.ID})
		require.Equal(t, "ALPHA", w.words("plain"))
		w.requireRecall("plain", sandbox.Native, "ALPHA")
		heard := w.prompt("plain", `!cat "$SCRIPTED_HOME"/sessions/*`).Reply
		require.Contains(t, heard, "Earlier processes are gone")
		require.NotRegexp(t, "BRAVO|sleep", heard)
		again := asJSON[starter.Reply](w, "prompt", "plain", text, "--request-id", "regretted")
		require.Equal(t, dropped.Turn, again.Turn, "a repeated prompt gets its own turn, not the new one of that number")
		listed := w.ok("checkpoints", "plain").stdout
		require.Regexp(t, `(?s)turn 1 of main .*turn 2 of main-dropped-1 .*turn 2 of main `, listed)

		kept := w.followWayBack(rewound)
		require.Equal(t, "ALPHA BRAVO", w.words("plain"))
		w.requireRecall(kept, sandbox.Native, "ALPHA, BRAVO")
	})
	t.Run("goes to the start from a recycled sandbox, and refuses what is not there", func(t *testing.T) {
		w := shared.in(t)
		w.create("start")
		require.Contains(t, w.fails(4, "rewind", "start").Message, "has no turn to take back")
		w.plantInFile("start", "ALPHA", "BRAVO")
		require.Contains(t, w.fails(4, "rewind", "start", "--to", "2").Message, "turn 2 is the last")
		require.Contains(t, w.fails(3, "rewind", "start", "--to", "3", "--yes").Message, "has no turn 3")
		w.fails(2, "rewind", "start", "--to", "-1")
		w.fails(3, "rewind", "start/absent", "--yes")
		w.ok("recycle", "start")

		rewound := w.ok("rewind", "start", "--to", "0")
		require.Empty(t, w.status("start").Conversations[0].Title, "the title was the first prompt")
		require.Empty(t, w.words("start"))
		require.Equal(t, "I know of none.", w.prompt("start", askCodeword).Reply)
		w.requireRecall(w.followWayBack(rewound), sandbox.Native, "ALPHA, BRAVO")
		require.Equal(t, "ALPHA BRAVO", w.words("start"))
	})
	t.Run("keeps the edits from before the dropped turn, even once their checkpoint is thinned", func(t *testing.T) {
		w := shared.in(t)
		w.create("edits")
		w.plantInFile("edits", "ALPHA")
		w.sh("edits", "echo mine >> words")
		w.plantInFile("edits", "BRAVO")
		w.sh("edits", "echo later >> words")
		w.ok("stop", "edits")
		for _, path := range w.objects("edits", "checkpoints/*") {
			if record, _ := os.ReadFile(path); strings.Contains(string(record), string(sandbox.CauseBeforeTurn)) {
				require.NoError(t, os.Remove(path))
			}
		}
		told := w.ok("rewind", "edits").stderr
		require.Contains(t, told, "when turn 2 began, with what was changed after turn 1")
		require.Contains(t, told, "also undid later changes")
		require.Equal(t, "ALPHA mine", w.words("edits"))
	})
	t.Run("drops a live turn, with the files or without", func(t *testing.T) {
		w := shared.in(t)
		w.create("live")
		w.plantInFile("live", "ALPHA")
		turn := w.liveTurn("live", "a")
		w.ok("prompt", "live", "Next.", "--detach", "--request-id", "next")
		require.Contains(t, w.fails(4, "rewind", "live").Message, "respawn abort live next")
		require.Contains(t, w.fails(2, "rewind", "live", "--to", "1").Message, "To withdraw one: respawn abort live next")
		w.ok("abort", "live", "next")
		require.Equal(t, 2, w.operate("rewind", "live").Kept.Turns)
		require.Equal(t, 1, turn().code)
		require.Equal(t, "words", w.sh("live", "ls"))

		server := w.sh("live", "sleep 1000 >/dev/null 2>&1 & echo $!")
		turn = w.liveTurn("live", "b")
		require.Equal(t, "main-dropped-2", w.operate("rewind", "live", "--keep-files").Kept.Name)
		require.Equal(t, sandbox.Cancelled, parse[starter.Reply](w, turn()).StopReason)
		require.Equal(t, "b.started\nwords", w.sh("live", "kill -0 "+server+" && ls"))
		require.Equal(t, 2, w.requireRecall("live", sandbox.Native, "ALPHA").Turn.Turn)
	})
	t.Run("interrupts a live turn from chat, unless it is refused", func(t *testing.T) {
		w := shared.in(t)
		w.create("chat")
		w.plantInFile("chat", "ALPHA")
		chat, _ := w.chat("chat", "chat/main")
		chat.expect("!sleep 1000\r", "● sleep 1000")
		chat.expect("/rewind --bogus\r", "usage: /rewind [[--to] TURN] [--keep-files] [--yes]")
		w.ok("prompt", "chat", "The codeword is BRAVO.", "--detach", "--request-id", "next")
		require.Contains(t, chat.expect("/rewind 1 --keep-files\r", "/rewind 1 --keep-files --yes"), "abort chat next")
		require.True(t, w.conversation("chat").Live)
		chat.expect("/rewind --to 1 --keep-files --yes\r"+askCodeword+"\r", "is back at the end of turn 1")
		chat.expect("", "I remember ALPHA, BRAVO.")
		chat.leaveChat()

		// This chat follows a turn that it did not begin.
		w.liveTurn("chat", "a")
		chat, _ = w.chat("chat", "chat/main")
		chat.expect("/rewind\r"+askCodeword+"\r", "is back at the end of turn 3")
		chat.expect("", "I remember ALPHA, BRAVO.")
		chat.leaveChat()
	})
	t.Run("asks before it undoes another conversation's work, and only then", func(t *testing.T) {
		w := shared.in(t)
		w.create("both")
		w.ok("new", "both/docs")
		w.plantInFile("both", "ALPHA")
		w.plantInFile("both/docs", "DOCS")
		w.plantInFile("both", "BRAVO", "CHARLIE")
		w.prompt("both/docs", "Hello.")
		w.ok("rewind", "both")
		require.NotContains(t, w.ok("rewind", "both").stderr, "also undid")
		require.Equal(t, "ALPHA DOCS", w.words("both"))

		require.Contains(t, w.fails(2, "rewind", "both").Message, "also undoes the work of both/docs since turn 1 began")
		require.Equal(t, "ALPHA DOCS", w.words("both"))
		require.Contains(t, w.ok("rewind", "both", "--yes").stderr, "also undid the work of both/docs")
		require.Empty(t, w.words("both"))
		require.Contains(t, w.prompt("both/docs", `!cat "$SCRIPTED_HOME"/sessions/*`).Reply, "The workspace was put back")
	})
	t.Run("goes back past a reset, and in a fork as far as that has the files", func(t *testing.T) {
		w := shared.in(t)
		w.create("parent")
		w.plantInFile("parent", "ALPHA", "BRAVO")
		w.ok("fork", "parent", "child")
		w.ok("reset", "parent", "--yes")
		require.Contains(t, w.ok("rewind", "parent").stderr, "from before a reset")
		w.ok("recycle", "parent")
		require.Equal(t, "ALPHA", w.words("parent"))

		w.ok("rewind", "child")
		require.Equal(t, "ALPHA", w.words("child"))
		require.Contains(t, w.fails(3, "rewind", "child").Message, "--keep-files rewinds the memory alone")
		w.requireRecall("child", sandbox.Native, "ALPHA")
	})
	t.Run("tells the agent again that its packages are gone", func(t *testing.T) {
		w := shared.in(t)
		w.create("rebuilt")
		w.plantInFile("rebuilt", "ALPHA")
		w.ok("recycle", "rebuilt")
		w.sh("rebuilt", "touch mine")
		w.plantInFile("rebuilt", "BRAVO")
		w.ok("rewind", "rebuilt")
		require.Contains(t, w.heard("rebuilt"), "packages installed outside /workspace")
		w.ok("rewind", "rebuilt", "--to", "1", "--keep-files")
		require.Contains(t, w.heard("rebuilt"), "packages installed outside /workspace")
	})
	t.Run("tells an imported session again that it has moved, as a fork does", func(t *testing.T) {
		const moved = "moved here from /home/me/app"
		w := shared.in(t)
		w.create("home")
		w.ok("import", "home", w.sessionFile())
		forked := w.ok("fork", "home", "moved", "--agent", "scripted")
		require.NotContains(t, forked.stderr, "as it was at the turn")
		require.Contains(t, w.heard("moved"), moved)
		w.ok("fork", "moved", "moved/early", "--at", "1")
		require.Contains(t, w.heard("moved/early"), moved)
		w.ok("rewind", "moved", "--to", "1", "--yes")
		require.Contains(t, w.heard("moved"), moved)
		w.ok("rewind", "moved")
		require.Equal(t, 1, strings.Count(w.heard("moved"), moved), "the turn that stays has it")
	})
	t.Run("refuses to guess while a prompt waits to be sent", func(t *testing.T) {
		w := shared.in(t)
		w.create("unsent")
		turn := w.liveTurn("unsent", "a")
		w.ok("prompt", "unsent", "Hello.", "--detach")
		refusal := w.fails(4, "rewind", "unsent", "--yes").Message
		withdraw := regexp.MustCompile("is not sent yet.*`respawn (.*)`").FindStringSubmatch(refusal)
		require.NotNil(t, withdraw, refusal)
		w.ok(strings.Fields(withdraw[1])...)
		w.sh("unsent", "touch a.go")
		require.Zero(t, turn().code)
		require.Equal(t, 1, w.operate("rewind", "unsent").Kept.Turns)
	})
	t.Run("leaves diff, apply and sync right", func(t *testing.T) {
		p := shared.newProject(t, "merges", "repo app")
		p.upload()
		p.prompt(p.name, "!sed -i 12s/.*/first/ a")
		p.local("line b 1 early")
		p.sync()
		p.prompt(p.name, "!sed -i 12s/.*/dropped/ b")
		p.local("line a 1 late")
		p.sync()
		p.respawn(0, "rewind")

		require.Contains(t, p.respawn(0, "diff").stdout, "+first")
		require.NotRegexp(t, "dropped|late", p.respawn(0, "diff", "--total").stdout)
		require.Equal(t, []string{"modified a"}, p.apply())
		require.Equal(t, []string{"modified a"}, p.sync())
		const ends = "for f in a b; do sed -n '1p;$p' $f; done"
		require.Equal(t, "late\nfirst\nearly\n12", p.local(ends))
		require.Equal(t, p.local(ends), p.remote(ends))
	})
	t.Run("lets an editor's session go on, and be loaded again", func(t *testing.T) {
		w := shared.in(t)
		w.create("editor")
		e := w.openEditor("editor")
		defer e.close()
		w.plantInFile("editor", "ALPHA", "BRAVO")
		w.ok("new", "editor/docs")
		w.plantInFile("editor/docs", "DOCS")
		e.send(acp.Text("/rewind"))
		require.Contains(t, e.next(acp.AgentMessage).Text(), "To go ahead: /rewind 1 --yes")
		e.send(acp.Text("/rewind 1 --yes"))
		require.Equal(t, "ALPHA", w.words("editor"))

		params := acp.SessionParams{SessionID: e.session, CWD: editorFolder}
		_, err := acp.Call[acp.Empty](t.Context(), e.conn, acp.MethodLoad, params)
		require.NoError(t, err)
		e.send(acp.Text(askCodeword))
		require.Equal(t, "I remember ALPHA.", w.turns("editor")[1].Reply)
	})
}

// A workflow that is terminated runs no undo, so its intent alone must bring the files and the names back.
func TestARewindThatIsTerminatedIsTakenBack(t *testing.T) {
	t.Parallel()
	h := withHooks(t, "")
	h.create("web")
	h.plantInFile("web", "ALPHA", "BRAVO")
	for _, trial := range []struct{ from, at string }{
		{from: "resume", at: "after Restoring the workspace"},
		{from: "stop", at: "after Loading the conversation"},
		{from: "recycle", at: "after Checkpointing the result"},
	} {
		h.ok(trial.from, "web")
		h.on(once("Rewind", at(trial.at), func(p point) verdict {
			_, err := h.client().PlanRewind(t.Context(), sandbox.Ref{Sandbox: "web"}, starter.Rewinding{})
			assert.ErrorContains(t, err, "another rewind is under way")
			assert.NoError(t, h.cluster.TerminateWorkflow(context.Background(), p.WorkflowID, "", "by an operator"))
			return goOn
		}))
		require.Contains(t, h.fails(1, "rewind", "web", "--to", "1").Message, "terminated")
		h.requireRecall("web", sandbox.Native, "ALPHA, BRAVO")
		require.Equal(t, "ALPHA BRAVO", h.words("web"), trial.at)
		require.Len(t, h.status("web").Conversations, 1, trial.at)
	}
	h.requireNoLeak()
}

func TestRealAgentsKnowNothingOfATurnThatWasRewound(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	for _, agent := range []sandbox.AgentName{sandbox.Claude, sandbox.Codex} {
		name := string(agent)
		l.createAgent(name, agent)
		// The model runs each command once, so each agent's are its own.
		l.prompt(name, "The codeword is PELICAN. RUN[echo kept >> words; : "+name+"]NUR")
		l.prompt(name, "The codeword is WALRUS. RUN[echo regretted >> words; : "+name+"]NUR")
		require.Equal(t, "kept regretted", l.words(name))

		l.ok("rewind", name)
		_, request := l.requireKnows(name, sandbox.Native, "PELICAN")
		require.NotRegexp(t, "(?i)walrus|regretted", request.Body)
		require.Equal(t, "kept", l.words(name))
		l.ok("rm", name, "--yes")
	}
}
