package testsuite_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
)

func (w *world) conversation(name string) sandbox.Conversation {
	w.Helper()
	ref, err := sandbox.ParseRef(name)
	require.NoError(w, err)
	conversation, exists := w.status(ref.Sandbox).Conversation(ref.Name())
	require.True(w, exists, name)
	return conversation
}

func TestLsPutsWhatNeedsYouFirst(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	w.prompt("web", "!touch a b; echo Shall I go on")
	w.prompt("web", "!echo The second")
	w.ok("fork", "web", "copy", "--at", "1")
	w.ok("new", "web/new")
	w.ok("new", "web/busy")
	w.ok("new", "web/bad")
	cancelled := w.liveTurn("web/bad", "bad")
	w.ok("cancel", "web/bad")
	cancelled()
	w.ok("rewind", "web", "--keep-files")
	w.prompt("web/main-dropped-1", "!echo Its own")
	w.prompt("web", "!echo Regretted")
	w.ok("rewind", "web", "--keep-files")
	w.prompt("web", "!echo The second")
	w.liveTurn("web/busy", "busy")

	require.Regexp(t, `^NAME +STATE +ACTIVITY +AGO +FILES +USAGE +AGENT +HOST +LAST REPLY
web/bad +running +failed +\w+ +1 +- +scripted +local +\[cancelled\]
web +running +done +\w+ +0 +- +scripted +local +The second
web/main-dropped-1 +running +done +\w+ +0 +- +scripted +local +Its own \(from main-dropped-2 at 1\)
copy +running +done +\w+ +2 +- +scripted +local +Shall I go on \(from web/main-dropped-1 at 1\)
web/busy +running +working +\w+ +- +- +scripted +local +> !echo x >> busy.started.*
web/new +running +idle +- +- +- +scripted +local
web/main-dropped-2 +running +done +\w+ +0 +- +scripted +local +Regretted \(from main at 1\)$`, w.ok("ls").stdout)
	require.Regexp(t, `(?s)main \(from web/\S+ at 1\).*main +done +\w+ +2 +- +Shall I go on`,
		w.ok("status", "copy").stdout)
}

func TestFilesChangedAgreesWithTheDiff(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	files := map[string]string{".gitignore": "*.log\nbuild/\n", "a": "a", "b": "b", "src/c": "c"}
	w.create("web", "--repo", w.repository("project", files))
	requireCount := func(want int, command string) {
		t.Helper()
		w.prompt("web", "!"+command)
		require.Len(t, asJSON[sandbox.DiffStat](w, "diff", "web", "--stat").Files, want, command)
		require.Equal(t, &want, w.conversation("web").LastTurn.FilesChanged, command)
	}
	requireCount(0, "mkdir -p .venv/lib; echo '*' > .venv/.gitignore; touch .venv/lib/x")
	// The guest cannot judge this one, and the workspace is small enough to be read.
	requireCount(1, "rm -r .venv b")

	// From here on it is not, so the guest has to know.
	w.sh("web", "head -c 9000000 /dev/urandom > ../large")
	const git = "git -c user.name=A -c user.email=a@example.com "
	requireCount(0, "touch a; mkdir build empty; echo x > build/out; echo x > run.log; echo x > ../outside")
	requireCount(4, "echo more >> a; mv src lib; ln -s a link")
	requireCount(2, "chmod +x a; echo x > kept.log; git add -f kept.log; echo y > run.log")
	requireCount(0, "git add -A; "+git+"commit -qm Next; git worktree add -q tree")
	library := w.repository("library", map[string]string{".gitignore": "*.o\n", "code": "code"})
	requireCount(3, git+"-c protocol.file.allow=always submodule add -q "+library+" sub")
	requireCount(2, "cd sub; echo x >> code; touch own.log built.o")
	requireCount(2, "git init -q inner; echo x > inner/own.log; printf x > \"$(printf 'caf\\351')\"")
}

func TestWaitSeesAPromptThatIsStillWakingItsSandbox(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	gate := w.write("gate", "")
	w.create("web", w.script("until [ -e "+gate+" ]; do sleep 0.05; done"))
	w.ok("new", "web/idle")
	w.sh("web", "rm "+gate)
	w.ok("stop", "web")

	w.ok("prompt", "web", "--detach", "!"+gated("turn"))
	require.Contains(t, w.exits(124, "wait", "web", "web/idle", "--timeout", "1ms").stderr, "after 1ms: web\n")
	require.Equal(t, "web/idle idle", w.ok("wait", "web", "web/idle", "--any").stdout)
	waited := w.background("wait", "web")
	w.write("gate", "")
	w.awaitFile("web", "turn.started")
	require.NotContains(t, w.exits(124, "wait", "web", "--timeout", "1ms").stderr, "paused")
	w.sh("web", "touch turn.go")
	require.Equal(t, result{stdout: "web done passed turn"}, waited())

	w.liveTurn("web", "frozen")
	w.ok("pause", "web")
	told := w.exits(124, "wait", "web", "--timeout", "1100ms").stderr
	require.Equal(t, 1, strings.Count(told, "respawn resume web"), told)
	w.exits(3, "wait", "web", "web/none")
}

func TestWaitFailsForAPromptThatCouldNotBeSent(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web", w.script("test ! -e broken"))
	w.prompt("web", "!touch broken")
	w.ok("stop", "web")

	w.ok("prompt", "web", "--detach", "Hello")
	require.Contains(t, w.exits(1, "wait", "web").stdout, "web failed the prompt was not sent: setup.sh exited 1")
	w.sh("web", "rm broken")
	w.ok("restart", "web")
	w.prompt("web", "Hello")
	w.ok("wait", "web")
}

func TestSeveralSandboxesGoOnPastAFailure(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("a", "--label", "team=x")
	w.create("b", "--label", "team=x")
	type item struct {
		Name  string
		State sandbox.State
		Error sandbox.Error
	}

	stop := []string{"stop", "a", "none", "b", "a", "--json", "--request-id", "r1"}
	stopped := parse[[]item](w, w.exits(3, stop...))
	require.Len(t, stopped, 3)
	require.Equal(t, item{Name: "a", State: sandbox.Stopped}, stopped[0])
	require.Equal(t, sandbox.CodeNotFound, stopped[1].Error.Code)
	require.Equal(t, item{Name: "b", State: sandbox.Stopped}, stopped[2])
	w.ok("resume", "a")
	w.exits(3, stop...)
	require.Equal(t, sandbox.Running, w.status("a").State, "the request was run before")

	require.ElementsMatch(t,
		[]string{"a is recycled", "b is recycled"}, strings.Split(w.ok("recycle", "--label", "team=x").stdout, "\n"))
	require.Equal(t, "[]", w.ok("rm", "--label", "team=y", "--json").stdout)
	w.exits(2, "rm", "a", "--label", "team=x", "--yes")
	require.Contains(t, w.exits(2, "rm", "-l", "team=y", "-l", "team=x", "--yes").stderr, "all labels must match")
	require.Len(t, asJSON[[]item](w, "ls", "-l", "team=x", "-l", "team=x"), 2)
	require.Contains(t, w.exits(2, "rm", "a", "b", "nope").stderr, "nope will be passed over")

	w.ok("new", "a/idea")
	w.ok("new", "b/idea")
	asked := w.exits(2, "rm", "a/main", "a/idea", "b/idea").stderr
	require.Contains(t, asked, "conversations: a.\nThese conversations will be removed: b/idea.")
	w.ok("rm", "a/main", "a/idea", "b/idea", "--yes", "--request-id", "r2")
	require.Len(t, asJSON[[]item](w, "rm", "--label", "team=x", "--yes"), 1)
	require.Empty(t, asJSON[[]sandbox.Sandbox](w, "ls"))
}

func TestPortForwardsEachOfSeveralPorts(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	// A sandbox of the process runtime shares this machine's loopback.
	serve := func(text string) (port string) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, text)
		}))
		t.Cleanup(server.Close)
		return server.URL[strings.LastIndex(server.URL, ":"):]
	}
	command := w.command("port", "web", "--json", "0"+serve("first"), "0"+serve("second"))
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	var forwards []struct{ URL string }
	require.NoError(t, json.NewDecoder(output).Decode(&forwards))

	for i, want := range []string{"first", "second"} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, forwards[i].URL, nil)
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		text, err := io.ReadAll(response.Body)
		require.NoError(t, errors.Join(err, response.Body.Close()))
		require.Equal(t, want, string(text))
	}
	require.NoError(t, command.Process.Signal(syscall.SIGINT))
	require.NoError(t, command.Wait())

	require.Contains(t, w.fails(2, "port", "none", "3000", "3000:80").Message, "local port 3000 is given twice")
	w.ok("archive", "web", "--yes")
	require.Contains(t, w.fails(4, "port", "web", "0:3000").Message, "is archived")
}
