package testsuite_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (w *world) plant(conversation string, words ...string) {
	w.Helper()
	for _, word := range words {
		w.prompt(conversation, fmt.Sprintf("The codeword is %s.\n!echo %s > turn", word, strings.ToLower(word)))
	}
}

func TestNewAndForkLeaveTheParentAndItsLiveTurnAlone(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	parent := w.create("web", "--model", "small", w.script(counting)).Conversations[0]
	w.plant("web", "A", "B", "C")
	turn := w.liveTurn("web", "a")

	made := w.operate("new", "web/empty")
	require.Equal(t, []any{parent.ID, "small", sandbox.Fresh}, []any{made.Made.Parent, made.Made.Model, made.Made.Memory})
	require.Contains(t, made.Notices[0], "shares its files and processes")
	require.Equal(t, "I know of none.", w.prompt("web/empty", askCodeword).Reply)
	w.fails(4, "new", "web/empty")
	w.fails(3, "fork", "web", "web/far", "--at", "9")

	w.ok("fork", "web", "web/two", "--at", "2", "--model", "large")
	w.ok("fork", "web/two", "web/one", "--at", "1")
	w.ok("fork", "web", "web/none", "--at", "0")
	w.requireRecall("web/two", sandbox.Native, "A, B")
	w.requireRecall("web/one", sandbox.Native, "A")
	require.Equal(t, "large", w.prompt("web/one", "model?").Reply)
	require.Empty(t, w.turns("web/none"))
	const wantTree = `main +3 \+1 live .*The codeword is A.*\n` +
		`├─ empty .*\n` +
		`├─ two \(forked at 2\) .*\n` +
		`│  └─ one \(forked at 1\) .*\n` +
		`└─ none`
	require.Regexp(t, wantTree, w.ok("status", "web").stdout)

	w.ok("rm", "web/two", "--yes")
	w.fails(3, "prompt", "web/two", "hello")
	w.ok("new", "web/two")
	require.Equal(t, "I know of none.", w.prompt("web/two", askCodeword).Reply, "a name that is used again adopts nothing")
	w.sh("web", "touch a.go")
	require.Zero(t, turn().code)
	require.Equal(t, 1, w.setupRuns("web"))
	w.destroy("web")
	w.requireRecall("web", sandbox.Native, "A, B, C")
	w.requireRecall("web/one", sandbox.Native, "A")

	doomed := w.liveTurn("web/none", "b")
	for _, name := range []string{"none", "main", "empty", "two"} {
		w.ok("rm", "web/"+name, "--yes")
	}
	require.Equal(t, 1, doomed().code)
	require.Contains(t, w.fails(2, "rm", "web/one").Message, "last conversation")
	require.Equal(t, sandbox.Removed, w.operate("rm", "web/one", "--yes").State)
	w.fails(3, "status", "web")
	w.requireNoLeak()
}

func TestAForkIntoANewSandboxOutlivesItsParent(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	w.create("web")
	w.create("other")
	w.plant("web", "A", "B", "C")
	w.sh("web", "echo installed > /etc/package; echo by hand > late")
	require.Contains(t, w.ok("fork", "web", "system", "--with-system").stderr, ".npmrc")
	w.ok("fork", "web", "files", "--at", "0")
	w.ok("recycle", "web")
	w.fails(4, "fork", "web", "refused", "--with-system")
	w.ok("fork", "web", "two", "--at", "2")
	w.ok("fork", "web", "other/guest")
	w.ok("rm", "web", "--yes")

	w.destroy("two")
	require.Equal(t, "b", w.sh("two", "cat turn; test ! -e /etc/package"))
	w.requireRecall("two", sandbox.Native, "A, B")
	require.Equal(t, "c\nby hand", w.sh("files", "cat turn late"))
	require.Empty(t, w.turns("files"))
	w.requireRecall("other/guest", sandbox.Native, "A, B, C")
	require.Empty(t, w.sh("other", "ls"))

	w.ok("recycle", "system")
	require.Equal(t, "installed", w.sh("system", "cat /etc/package"))
	require.NotEmpty(t, w.engine.Run(t, "images", "--quiet", "--filter", w.mine()))
	w.ok("rm", "system", "--yes")
	require.Empty(t, w.engine.Run(t, "images", "--quiet", "--filter", w.mine()))
}

func TestAThreadCanBeEdited(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	w.plant("web", "A", "B", "C")
	editing := func(editor string, args ...string) result {
		cmd := w.command(append([]string{"fork", "web", "--edit"}, args...)...)
		cmd.Env = append(slices.Clone(w.env), "EDITOR="+editor, "TMPDIR="+w.home)
		return w.begin(cmd)()
	}

	require.Zero(t, editing("sed -i 's/is B/is EDITED/'", "web/edited").code)
	require.Contains(t, w.requireRecall("web/edited", sandbox.Bootstrap, "A, EDITED, C").MemoryReason, "ends at turn 1")

	refused := editing("sed -i 's/is B/is KEPT/; s/@@ turn 3/@@ trun 3/'", "web/typo")
	require.Equal(t, 2, refused.code)
	kept := regexp.MustCompile(`(?s)line \d+: .*kept in (\S+);`).FindStringSubmatch(refused.stderr)
	require.NotNil(t, kept, refused.stderr)
	require.Zero(t, editing("sed -i s/trun/turn/", "web/typo", "--from-file", kept[1]).code)
	w.requireRecall("web/typo", sandbox.Bootstrap, "A, KEPT, C")

	editable := w.ok("log", "web", "--editable").stdout
	padded := strings.Repeat("padding ", 20_000) + "The codeword is LAST."
	long := strings.Replace(editable, "The codeword is C.", padded, 1)
	w.ok("fork", "web", "web/long", "--from-file", w.write("long.txt", long))
	w.requireRecall("web/long", sandbox.Bootstrap, "A, B, LAST")

	w.ok("fork", "web", "web/dropped", "--drop", "1-2")
	w.requireRecall("web/dropped", sandbox.Bootstrap, "C")
	w.fails(2, "fork", "web", "web/bad", "--drop", "2-9")

	require.Zero(t, editing("sed -i 's/codeword B, //'", "web/short", "--summary").code)
	w.requireRecall("web/short", sandbox.Bootstrap, "A, C")
	require.Len(t, w.turns("web/short"), 2)
	require.Len(t, w.turns("web"), 3)
	w.requireRecall("web", sandbox.Native, "A, B, C")
}

func TestSteerSaysHowTheMessageArrivedAndCancelEndsTheTools(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	turn := w.liveTurn("web", "a")
	require.Equal(t, "the agent took the message into turn 1", w.ok("steer", "web", "!echo steered").stdout)
	w.sh("web", "touch a.go")
	require.Equal(t, "passed a\nsteered", parse[starter.Reply](w, turn()).Reply)
	require.Regexp(t, `(?s)● echo x .*> \(steered\) !echo steered\n● echo steered`, w.ok("log", "web").stdout)

	w.create("deaf", w.awkward("no-steering")...)
	turn = w.liveTurn("deaf", "a")
	w.ok("prompt", "deaf", "queued first", "--detach")
	require.Equal(t, starter.NextTurn, asJSON[starter.Steered](w, "steer", "deaf", "urgent").Delivery)
	w.sh("deaf", "touch a.go")
	w.prompt("deaf", "think")
	require.Zero(t, turn().code)
	require.Equal(t, "urgent", w.turns("deaf")[1].Prompt)
	require.Contains(t, w.ok("log", "deaf", "--thoughts").stdout, "weighing it up\n[x] read the code")
	require.NotContains(t, w.ok("log", "deaf").stdout, "weighing")

	interrupted := w.command("prompt", "web", "--json", "!sleep 1000 & echo $! > tool.pid; wait")
	turn = w.begin(interrupted)
	w.awaitFile("web", "tool.pid")
	require.NoError(t, interrupted.Process.Signal(os.Interrupt))
	require.Equal(t, sandbox.Cancelled, parse[starter.Reply](w, turn()).StopReason)
	require.Equal(t, "gone", w.sh("web", "grep -qs 'State:.S' /proc/$(cat tool.pid)/status || echo gone"))

	turn = w.liveTurn("web", "b")
	w.ok("pause", "web")
	require.Equal(t, "turn 3 of web/main is cancelled", w.ok("cancel", "web").stdout)
	require.Equal(t, 1, turn().code)
	require.Equal(t, "web/main has no live turn", w.ok("cancel", "web").stdout)
}

func TestTextFromASandboxCannotControlTheTerminal(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	const hostile = `printf 'a\033]0;title\007b\033[2Jc\302\233d'`
	for _, command := range [][]string{
		w.creating("web", w.script(hostile)),
		{"prompt", "web", "\x1b[31m\n!" + hostile},
		{"log", "web"},
		{"log", "web", "--json"},
		{"log", "web", "--setup"},
		{"status", "web"},
	} {
		r := w.ok(command...)
		require.NotRegexp(t, `[\x00-\x08\x0b-\x1f\x{80}-\x{9f}]`, r.stdout+r.stderr, command)
	}
	require.Contains(t, w.turns("web")[0].Reply, "\x1b]0;title", "the transcript itself is kept as it was")
}
