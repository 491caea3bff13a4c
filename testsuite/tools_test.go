package testsuite_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/websocket"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
)

func TestCopyWorksAsDockerCopyDoes(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	w.create("web", "--image", w.engine.Image(t, testenv.User))
	w.write("in/sub/file", "content")
	w.ok("cp", "in", "web:")
	w.ok("cp", "in/.", "web:flat")
	w.ok("cp", "in/sub/file", "web:/tmp/renamed")
	require.Equal(t, "dev\ndev\ndev", w.sh("web", "stat -c %U in/sub/file flat/sub/file /tmp/renamed"))
	w.fails(3, "cp", "in/sub/file", "web:absent/")
	w.fails(2, "cp", "a", "b")

	outside := w.write("outside/precious", "untouched")
	w.sh("web", "ln -s "+filepath.Dir(outside)+" in/link")
	w.ok("cp", "web:in", "out")
	w.sh("web", "rm in/link; mkdir in/link; echo overwritten > in/link/precious")
	w.ok("cp", "web:in/.", "out")
	require.Equal(t, "untouched", w.file("outside/precious"))

	w.ok("recycle", "web")
	w.ok("cp", "web:/workspace/project/flat", "stored")
	require.Equal(t, "content", w.file("stored/sub/file"))
	w.fails(3, "cp", "web:absent", ".")
	w.fails(4, "cp", "web:/etc/passwd", ".")
	require.Equal(t, sandbox.Recycled, w.status("web").State)
}

func TestExecPassesInputAndTheExitCodeAndSplicesNothing(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	cmd := w.command("exec", "web", "--", "sh", "-c", `wc -c; echo "$1" >&2; exit 42`, "sh", "$(touch spliced); '")
	cmd.Stdin = strings.NewReader(strings.Repeat("x", 5_000_000))
	require.Equal(t, result{"5000000", "$(touch spliced); '\n", 42}, w.begin(cmd)())
	require.Equal(t, 127, w.run("exec", "web", "--", "no-such-program").code)
	w.fails(3, "exec", "absent", "--", "true")
	require.Empty(t, w.sh("web", "ls"))
}

func TestAPortCarriesOnThroughARestartAndARecycle(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	program, err := os.ReadFile(standin())
	require.NoError(t, err)
	w.write("app/server", string(program))
	w.write("app/page", "hello")
	const setup = "chmod +x server; ./server web 127.0.0.1:3000 & " +
		"until curl -s 127.0.0.1:3000 >/dev/null; do sleep 0.05; done"
	w.create("web", "--network", "none", "--repo", filepath.Join(w.home, "app"), w.script(setup))
	_, line := w.spawn(w.env, testenv.Built(t, "respawn"), "port", "web", "0:3000")
	address := strings.Fields(line)[0]

	for _, operation := range []string{"resume", "restart", "pause", "recycle"} {
		w.ok(operation, "web")
		require.Equal(t, "hello", w.curl(address+"/page"), operation)
		socket, err := websocket.Dial("ws"+strings.TrimPrefix(address, "http")+"/echo", "", address)
		require.NoError(t, err)
		var echo string
		sendErr := websocket.Message.Send(socket, operation)
		receiveErr := websocket.Message.Receive(socket, &echo)
		closeErr := socket.Close()
		require.NoError(t, errors.Join(sendErr, receiveErr, closeErr))
		require.Equal(t, operation, echo)
	}
}

func TestPullMovesOneBranchAndNothingElse(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	repo := w.repository("app", map[string]string{"a.txt": "a\n"})
	w.create("web", "--repo", repo)
	w.prompt("web", "!echo b > b.txt; git add b.txt; git commit -qm 'Add b'; echo draft > c.txt")
	w.write("app/a.txt", "mine, and not committed")
	pull := func(args ...string) result {
		cmd := w.command(append([]string{"pull", "web"}, args...)...)
		cmd.Dir = repo
		return w.begin(cmd)()
	}
	state := func() string {
		return w.git(repo, "status", "--porcelain", "--branch") + w.sh("web", "git status --porcelain; git for-each-ref")
	}
	before := state()

	require.Zero(t, pull().code)
	require.Equal(t, "Uncommitted work from the sandbox\nAdd b\nStart", w.git(repo, "log", "--format=%s", "respawn/web"))
	require.Equal(t, "refs/heads/main\nrefs/heads/respawn/web", w.git(repo, "for-each-ref", "--format=%(refname)"))
	require.Equal(t, before, state())

	w.sh("web", "echo final > c.txt")
	w.ok("recycle", "web")
	require.Zero(t, pull().code)
	require.Equal(t, "final", w.git(repo, "show", "respawn/web:c.txt"))

	w.git(repo, "branch", "mine", w.git(repo, "commit-tree", "-p", "main", "-m", "Mine", "main^{tree}"))
	require.Equal(t, 4, pull("--branch", "mine").code)
	require.Equal(t, 4, pull("--branch", "main", "--force").code)
}

func TestNamesAreCompletedAndLabelsFilter(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web", "-l", "team=a,b' OR 1=1")
	w.create("api")
	w.ok("new", "web/idea")
	require.Equal(t, "api\nweb\n:4", w.ok("__complete", "restart", "").stdout)
	require.Equal(t, "web/main\nweb/idea\n:4", w.ok("__complete", "prompt", "web/").stdout)
	require.Len(t, asJSON[[]sandbox.Sandbox](w, "ls", "--label", "team=a,b' OR 1=1"), 1)
	require.Empty(t, asJSON[[]sandbox.Sandbox](w, "ls", "--label", "team=a"))
}
