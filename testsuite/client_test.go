package testsuite_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// A client has a worker's URL and token, and nothing else.

// deadEnd listens on a port, hangs up on whoever connects, and counts them.
func deadEnd(t *testing.T) (address string, callers *atomic.Int64) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	callers = new(atomic.Int64)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			callers.Add(1)
			_ = conn.Close()
		}
	}()
	return listener.Addr().String(), callers
}

// The worker gives a dead end as its Temporal's address, and reaches the real one by a dialer of its own.
func TestEveryCommandWorksWithNoWayToTemporal(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "").start("--no-worker")
	address, callers := deadEnd(t)
	toTemporal := func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", w.address)
	}
	url, stop := w.embedWorker(temporalOptions(address, grpc.WithContextDialer(toTemporal)))
	defer stop()
	w.env = []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + t.TempDir(),
		"RESPAWN_URL=" + url,
		"RESPAWN_TOKEN=" + w.file("token"),
		"RESPAWN_PATIENCE=2m",
		"TEMPORAL_ADDRESS=" + address,
	}
	// These run servers, or need none.
	used := []string{"dev", "worker", "demo", "completion", "help"}
	use := func(args ...string) result {
		t.Helper()
		used = append(used, args[0])
		return w.ok(args...)
	}

	repo := w.repository("app", map[string]string{"a.txt": "a\n"})
	created := use(w.creating("web", "--repo", repo, w.script("echo set up"), "--request-id", "first")...)
	require.Regexp(t, `(?s)Workflow: respawn/web/first.*Running setup.*set up`, created.stderr)
	require.Equal(t, "hello", use("prompt", "web", "!echo hello | tee notes").stdout)
	require.Contains(t, use("diff", "web").stdout, "+hello")
	require.Equal(t, "hello", use("ssh", "web", "--", "cat", "notes").stdout)
	use("wait", "web")
	turn := w.liveTurn("web", "a")
	use("steer", "web", "mind the tests")
	use("cancel", "web")
	require.Equal(t, sandbox.Cancelled, parse[starter.Reply](w, turn()).StopReason)
	use("import", "web/imported", w.sessionFile())
	use("export", "web/imported")
	checkpoint := w.operate("checkpoint", "web").Checkpoint.ID
	for _, command := range [][]string{
		{"set", "web", "--model", "large"}, {"ls"}, {"status", "web"}, {"log", "web"}, {"hosts"}, {"doctor"}, {"version"},
		{"new", "web/empty"}, {"fork", "web", "copy"}, {"checkpoint", "web"}, {"checkpoints", "web"}, {"df"},
		{"egress", "web"},
		{"restore", "web", "--checkpoint", checkpoint, "--yes"}, {"cp", "web:notes", "copied"}, {"pause", "web"},
		{"exec", "web", "--", "true"}, {"stop", "web"}, {"restart", "web"}, {"abort", "web"},
		{"reset", "web", "--yes", "--keep-workspace"}, {"recycle", "web"}, {"resume", "web"},
		{"token", "create", "alice"}, {"token", "ls"}, {"token", "rm", "alice"},
		{"bisect", "web", "--", "test", "!", "-e", "notes"}, {"try", "copy", "hello", "-n", "1"},
		{"adopt", "copy", "copy-try1"}, {"run", "hello", "--agent", "scripted"},
		{"rewind", "copy"}, {"archive", "copy", "--yes"}, {"rm", "copy", "--yes"},
		{"drain", asJSON[[]sandbox.Host](w, "hosts")[0].Name, "--undo"},
	} {
		use(command...)
	}

	pull := w.command("pull", "web")
	pull.Dir = repo
	require.Zero(t, w.begin(pull)().code)
	require.Equal(t, "hello", w.git(repo, "show", "respawn/web:notes"))
	use("apply", "web", "--dir", repo)
	require.Equal(t, "hello", w.file("app", "notes"))
	w.write("app/a.txt", "mine\n")
	use("sync", "web", "--dir", repo)
	require.Equal(t, "mine", w.sh("web", "cat a.txt"))

	// A sandbox of the process runtime has this machine's loopback ports.
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "a page")
	}))
	defer page.Close()
	_, port, _ := net.SplitHostPort(page.Listener.Addr().String())
	_, line := w.spawn(w.env, w.program, "port", "web", "0:"+port)
	require.Equal(t, "a page", w.curl(strings.Fields(line)[0]))

	chat := w.onTerminal(nil, "chat", "web")
	chat.expect("", "web/main> ")
	chat.expect("model?\r", "large")
	chat.expect("/exit\r", "")
	require.Zero(t, chat.exitCode())

	w.attachScripted("web").detach()

	editor := w.openEditor("web")
	require.Equal(t, string(sandbox.EndTurn), editor.send(acp.Block{Type: "text", Text: "hello"}))
	editor.close()

	used = append(used, "pull", "port", "chat", "attach", "acp")
	for _, listed := range listedCommand.FindAllStringSubmatch(w.ok("--help").stdout, -1) {
		require.Contains(t, used, listed[1], "a new command needs a line in this test")
	}
	require.Zero(t, callers.Load())

	old := w.released()
	old.env = append(old.env, "RESPAWN_PATIENCE=2s")
	old.fails(5, "restart", "web")
	require.NotZero(t, callers.Load(), "the released command does go to Temporal")
}

func TestAnAdmittedRequestIsWaitedForThroughALongOutageOfTheWorker(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "").start("--no-worker").join("only", "")
	box := w.create("web", w.script("echo before; if test -e slow; then "+gated("setup")+"; fi"))
	w.sh("web", "touch slow")
	impatient := *w
	impatient.env = append(slices.Clone(w.env), "RESPAWN_PATIENCE=2s")
	restart := impatient.background("restart", "web")
	w.awaitStep("web", "Running setup")
	queued := impatient.background("prompt", "web", "!echo after", "--request-id", "queued")
	testenv.Eventually(t, "the prompt is queued", func() bool { return len(w.status("web").Queue) == 1 })

	// The outage lasts until a client that was not admitted has spent twice that patience.
	c := starter.New(starter.Config{URL: w.file("url"), Token: w.file("token"), Patience: 4 * time.Second})
	w.dev.end(syscall.SIGKILL)
	err := c.Events(t.Context(), sandbox.Ref{Sandbox: "web"}, 1, nil)
	require.Equal(t, sandbox.CodeUnavailable, sandbox.CodeOf(err))
	w.write(filepath.Join("sandboxes", w.installation(), "volumes", box.Volumes[0], "data", "project", "setup.go"), "")
	w.startWorker()

	require.Zero(t, restart().code, restart().stderr)
	for _, once := range []string{"Workflow: ", "Starting\n", "Running setup\n", "Waiting for the worker", "before\n"} {
		require.Equal(t, 1, strings.Count(restart().stderr, once), restart().stderr)
	}
	require.Equal(t, "after", queued().stdout, queued().stderr)
	require.Len(t, w.turns("web"), 1)
}

func TestAClientGivesUpOnATemporalThatItsWorkerCannotReach(t *testing.T) {
	t.Parallel()
	cluster := newWorld(t, "").start("--no-worker")
	w := cluster.join("only", "")
	w.create("web")
	cluster.dev.end(syscall.SIGKILL)
	w.env = append(w.env, "RESPAWN_PATIENCE=2s")
	failure := w.fails(5, "restart", "web", "--request-id", "late")
	require.Regexp(t, regexp.MustCompile(`(?s)cannot reach Temporal.*--request-id late`), failure.Message)
}

func TestTodaysCommandWorksWithTheReleasedWorker(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.released().start()
	w.mainJob()

	w.create("web")
	turn := w.liveTurn("web", "a")
	w.ok("cancel", "web")
	require.Equal(t, sandbox.Cancelled, parse[starter.Reply](w, turn()).StopReason)
	require.Equal(t, "hello", w.ok("prompt", "web", "!echo hello").stdout)
	w.ok("fork", "web", "web/short", "--summary")
	w.fails(3, "restart", "absent")
}
