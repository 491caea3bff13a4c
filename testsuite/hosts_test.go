package testsuite_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// join starts a worker for another host of a world's installation, and returns the world as seen from there.
func (w *world) join(host string, engine testenv.Engine, flags ...string) *world {
	w.Helper()
	other := newWorld(w.T, engine)
	other.program = w.program
	other.address = w.address
	bucket := "file://" + filepath.Join(w.home, "bucket")
	other.flags = append([]string{"worker", noSweep, "--host", host, "--bucket", bucket}, flags...)
	other.env = append(other.env, "RESPAWN_TOKEN="+w.file("token"), "TEMPORAL_ADDRESS="+w.address)
	other.startWorker()
	other.write("installation", w.installation())
	return other
}

func (w *world) startWorker() { w.dev, _ = w.spawn(w.env, w.program, w.flags...) }

func TestSandboxesMoveBetweenHosts(t *testing.T) {
	t.Parallel()
	first, second := testenv.PrivateEngine(t, "hosts-a"), testenv.PrivateEngine(t, "hosts-b")
	cluster := newWorld(t, "").start("--no-worker")
	a := cluster.join("a", first, "--max-running", "1", "--host-timeout", "30s")
	a.create("one")
	a.prompt("one", "The codeword is PELICAN.\n!echo saved > notes")
	b := cluster.join("b", second, "--host-timeout", "30s")
	awaitHost := func(state sandbox.HostState, running int) {
		testenv.Eventually(t, "host a is "+string(state), func() bool {
			host := asJSON[[]sandbox.Host](b, "hosts")[0]
			return host.State == state && host.Running == running
		})
	}
	awaitHost(sandbox.HostUp, 1)
	require.Equal(t, "b", a.create("two", a.script("echo set up on b")).Host, "a new sandbox goes where there is room")

	// Either worker serves either sandbox.
	require.Equal(t, "saved", b.sh("one", "cat notes"))
	require.Equal(t, "hello", a.ok("prompt", "two", "!echo hello").stdout)
	a.ok("cp", a.write("sent", "over"), "two:")
	require.Equal(t, "over", b.sh("two", "cat sent"))
	b.remove(runtimes.Containers, b.status("two").ContainerID)
	require.Equal(t, sandbox.Stopped, a.status("two").State)

	// A worker that only restarts keeps its sandboxes.
	container := a.status("one").ContainerID
	a.dev.end(syscall.SIGKILL)
	a.startWorker()
	b.requireRecall("one", sandbox.Native, "PELICAN")
	require.Equal(t, container, b.status("one").ContainerID)

	// One that hangs loses them, with a turn under way that it will try to record when it wakes.
	turn := b.liveTurn("one", "a")
	require.NoError(t, a.dev.cmd.Process.Signal(syscall.SIGSTOP))
	first.Run(t, "exec", "--workdir", sandbox.ProjectDir, container, "sh", "-c", "echo stale > notes; touch a.go")
	require.Equal(t, sandbox.Interrupted, parse[starter.Reply](b, turn()).StopReason)
	require.Equal(t, sandbox.Recycled, b.status("one").State)
	b.requireRecall("one", sandbox.Bootstrap, "PELICAN")
	require.Equal(t, "b", b.status("one").Host)
	turns := b.turns("one")

	require.NoError(t, a.dev.cmd.Process.Signal(syscall.SIGCONT))
	testenv.Eventually(t, "the stale generation is swept", func() bool {
		containers, volumes := a.resources()
		return len(containers)+len(volumes) == 0
	})
	awaitHost(sandbox.HostUp, 0)
	require.Equal(t, turns, b.turns("one"))
	require.Equal(t, "saved", b.sh("one", "cat notes; echo unsaved > later"))

	b.ok("stop", "two")
	require.Contains(t, b.ok("drain", "b").stderr, "one is off host b")
	require.Equal(t,
		[]any{"a", sandbox.Running, sandbox.Recycled},
		[]any{b.status("one").Host, b.status("one").State, b.status("two").State})
	require.Equal(t, "saved\nunsaved", b.sh("one", "cat notes later"))
	containers, volumes := b.resources()
	require.Empty(t, append(containers, volumes...))
	b.fails(4, "drain", "a")
	b.ok("drain", "b", "--undo")
	require.Equal(t, "b", a.operate("resume", "two").Host)
}

// mainJob is the demo's story, told through the CLI.
func (w *world) mainJob() {
	w.Helper()
	w.create("web", w.script(counting))
	w.prompt("web", "The codeword is PELICAN.\n!head -c 30000000 /dev/urandom > large")
	sum := w.sh("web", "sha256sum large")
	w.ok("restart", "web")
	w.ok("reset", "web", "--yes", "--keep-workspace")
	w.ok("recycle", "web")
	require.True(w, w.operate("resume", "web").Seeded)
	w.destroy("web")
	w.requireRecall("web", sandbox.Native, "PELICAN")
	require.Equal(w, sum, w.sh("web", "sha256sum large"))
	w.ok("rm", "web", "--yes")
	require.Empty(w, asJSON[[]sandbox.Sandbox](w, "ls"))
}

func TestTheMainJobRunsOnObjectStores(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(testing.TB) testenv.Bucket{"s3": testenv.S3, "gs": testenv.GCS} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, bucket := newWorld(t, testenv.Docker(t)), open(t)
			w.env = append(w.env, bucket.Env...)
			w.start("--bucket", bucket.URL).mainJob()
			require.NoDirExists(t, filepath.Join(w.home, "bucket"))
		})
	}
}

// postgres starts a server, as another user if this one is root, and returns its port.
func postgres(t *testing.T) int {
	t.Helper()
	dir, err := os.MkdirTemp("", "respawn-postgres-")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(context.Background(), testenv.Program(t, name), args...)
		cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, []string{}, &syscall.SysProcAttr{}
		if os.Geteuid() == 0 {
			const nobody = 65534
			cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
			require.NoError(t, os.Chown(dir, nobody, nobody))
		}
		return cmd
	}
	initdb := command("initdb", "--pgdata", "data", "--username", "temporal", "--auth", "trust", "--no-sync")
	output, err := initdb.CombinedOutput()
	require.NoError(t, err, string(output))
	port := testenv.FreePort(t)
	server := command("postgres", "-D", "data", "-p", strconv.Itoa(port), "-h", "127.0.0.1", "-k", dir)
	testenv.Serve(t, server, port)
	t.Cleanup(func() { _ = command("pg_ctl", "stop", "--pgdata", "data", "--mode", "immediate").Run() })
	testenv.Eventually(t, "PostgreSQL takes connections", func() bool {
		return command("pg_isready", "-h", "127.0.0.1", "-p", strconv.Itoa(port)).Run() == nil
	})
	return port
}

func TestTheMainJobRunsOnTemporalWithPostgreSQLTLSAndAnAPIKey(t *testing.T) {
	t.Parallel()
	w, database := newWorld(t, testenv.Docker(t)), postgres(t)
	_, line := w.spawn(nil, build("cluster"), strconv.Itoa(database), "made-up-api-key", filepath.Join(w.home, "ca.pem"))
	w.env = append(w.env, "TEMPORAL_ADDRESS="+strings.TrimSpace(line), "TEMPORAL_NAMESPACE=agents",
		"TEMPORAL_TLS_SERVER_CA_CERT_PATH="+filepath.Join(w.home, "ca.pem"), "TEMPORAL_API_KEY=wrong")
	require.Contains(t, w.exits(5, "worker").stderr, "unauthorized")

	w.env, w.flags = append(w.env, "TEMPORAL_API_KEY=made-up-api-key"), []string{"worker", noSweep}
	w.startWorker()
	w.mainJob()

	longest := strings.Repeat("n", 48) // with the longest request id, more than a column of the database holds
	w.create(longest, "--request-id", strings.Repeat("c", 200))
	w.ok("reset", longest, "--yes", "--request-id", strings.Repeat("r", 200))
	w.ok("stop", longest)
	w.ok("prompt", longest, "Hello.", "--request-id", strings.Repeat("p", 200))
	w.requireNoLeak()
}
