package testsuite_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
)

func TestSetup(t *testing.T) {
	t.Parallel()
	shared := onDocker(t)

	t.Run("ends though it reads standard input and leaves a server, whose exports reach the agent", func(t *testing.T) {
		w := shared.in(t)
		const setup = "cat\n" +
			"export FROM_SETUP=yes\n" +
			"(while :; do echo serving; sleep 0.1; done) &\n" +
			"echo $! > server.pid\n" +
			"echo ready"
		r := w.ok(w.creating("a", w.script(setup))...)
		require.Contains(t, r.stderr, "│ ready")
		require.Equal(t, "yes", w.sh("a", "kill -0 $(cat server.pid) && echo $FROM_SETUP"))
		require.Equal(t, "yes", w.prompt("a", "!echo $FROM_SETUP").Reply)
		require.Contains(t, w.ok("log", "a", "--setup").stdout, "ready")
	})
	t.Run("runs from an OpenHands repository with CRLF and a byte-order mark, and installs its hook", func(t *testing.T) {
		w := shared.in(t)
		repo := w.repository("app", map[string]string{
			".openhands/setup.sh": "\ufeffexport A=1\r\nif true; then\r\n  touch ran\r\nfi\r\n" +
				"mkdir -p .git/hooks; cp hook .git/hooks/pre-commit\r\n",
			".openhands/pre-commit.sh": "echo new >> hooks\n",
			".gitignore":               "ignored\n",
		})
		require.NoError(t, os.Chmod(w.write("app/hook", "#!/bin/sh\necho old >> hooks\n"), 0o755))
		w.write("app/ignored", "x")
		w.create("b", "--repo", repo)
		output := w.sh("b", "test -e ran -a ! -e ignored && echo $A && git commit -qm x --allow-empty && cat hooks")
		require.Equal(t, "1\nold\nnew", output)
	})
	t.Run("that fails leaves a sandbox in which exec works", func(t *testing.T) {
		w := shared.in(t)
		failure := w.fails(1, w.creating("c", w.script("echo missing tool; test -e mended"))...)
		require.Regexp(t, `(?s)^setup.sh exited 1 after .*missing tool$`, failure.Message)
		require.Equal(t, sandbox.Errored, w.status("c").State)
		w.fails(4, "prompt", "c", "hello")
		w.fails(1, "restart", "c")
		w.sh("c", "touch mended")
		require.Equal(t, sandbox.Running, w.operate("restart", "c").State)
	})
	t.Run("may start a browser, whose shared memory is bounded by the newest memory setting alone", func(t *testing.T) {
		w := shared.in(t)
		const fill = "head -c 209715200 /dev/zero > /dev/shm/frames"
		created := w.create("g", "--memory", "128MiB")
		require.NotZero(t, w.run("exec", "g", "--", "sh", "-c", fill).code, "it is more than the sandbox's memory")
		w.ok("set", "g", "--memory", "512MiB")
		require.Equal(t, created.ContainerID, w.operate("restart", "g").ContainerID)
		require.Equal(t, "209715200", w.sh("g", fill+" && wc -c < /dev/shm/frames"))
	})
	t.Run("is cut off at its limit", func(t *testing.T) {
		w := shared.in(t)
		failure := w.fails(1, w.creating("d", "--setup-timeout", "200ms", w.script("sleep 1000"))...)
		require.Contains(t, failure.Message, "setup_timeout")
	})
	t.Run("comes before a prompt that arrives while it runs", func(t *testing.T) {
		w := shared.in(t)
		w.create("e", w.script("if test -e slow; then "+gated("setup")+"; fi; touch done"))
		w.sh("e", "touch slow; rm done")
		w.ok("restart", "e", "--detach")
		w.awaitStep("e", "Running setup")
		w.ok("prompt", "e", "!ls done", "--detach", "--request-id", "p")
		w.sh("e", "touch setup.go")
		require.Equal(t, "done", w.ok("prompt", "e", "!ls done", "--request-id", "p").stdout)
	})
	t.Run("that hangs does not hold up rm, and the name can be used again", func(t *testing.T) {
		w := shared.in(t)
		creating := w.background(w.creating("f", w.script("sleep 100000"))...)
		w.awaitStep("f", "Running setup")
		id := w.status("f").ID
		require.Equal(t, sandbox.Removed, w.operate("rm", "f", "--yes").State)
		require.Contains(t, creating().stderr, "removed meanwhile")
		require.NoDirExists(t, filepath.Join(w.home, "bucket", "sandboxes", id))
		require.NotEqual(t, id, w.create("f").ID)
		w.requireNoLeak()
	})
}
