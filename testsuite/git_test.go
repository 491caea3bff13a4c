package testsuite_test

import (
	"io"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
)

// slowCommit holds the index's lock until the file commit.go is made.
var slowCommit = "echo more >> README && GIT_EDITOR='" + gated("commit") + " >' git commit -qa"

func TestGitWorksAfterItsContainerIsKilledDuringACommitAndUnderAnotherUser(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	repo := w.repository("app", map[string]string{"README": "hello\n", ".respawn/pre-commit.sh": "touch checked\n"})
	w.create("web", "--repo", repo, w.script("git config core.hooksPath .husky"))
	committing := w.background("exec", "web", "--", "sh", "-c", slowCommit)
	w.awaitFile("web", ".git/index.lock")
	w.awaitFile("web", "commit.started")
	w.engine.Run(w, "kill", w.status("web").ContainerID)
	committing()

	reply := w.prompt("web", "!rm checked && git commit -qam Again && ls checked && git log --format=%s")
	require.Equal(t, "checked\nAgain\nStart", reply.Reply)

	// The lock and the hooks are root's, and are then handled by a user who is not.
	w.sh("web", "touch .git/index.lock")
	w.ok("set", "web", "--image", w.engine.Image(t, testenv.User))
	w.ok("restart", "web")
	require.NotEqual(t, "0", w.sh("web", "rm checked && git commit -q --allow-empty -m More && test -e checked && id -u"))
}

func TestGitInASandbox(t *testing.T) {
	t.Parallel()
	shared := onProcesses(t)

	t.Run("works in a fork and after a restore of a checkpoint that has a lock", func(t *testing.T) {
		w := shared.in(t)
		w.create("locked", "--repo", w.repository("locked", map[string]string{"README": "hello\n"}))
		committing := w.background("exec", "locked", "--", "sh", "-c", slowCommit)
		w.awaitFile("locked", "commit.started")
		withLock := w.operate("checkpoint", "locked").Checkpoint.ID
		w.ok("fork", "locked", "copy")
		w.sh("copy", "git commit -qam Forked")

		w.sh("locked", "test -e .git/index.lock && touch commit.go")
		require.Empty(t, committing().stderr)
		w.ok("restore", "locked", "--yes", "--checkpoint", withLock)
		require.Equal(t, "Restored\nStart", w.sh("locked", "git commit -qam Restored && git log --format=%s"))
	})
	t.Run("runs a pre-commit.sh with CRLF after the hooks in core.hooksPath, also in a fork", func(t *testing.T) {
		w := shared.in(t)
		require.NoError(t, os.Chmod(w.write("hooked/.githooks/pre-commit", "#!/bin/sh\necho own\n"), 0o755))
		repo := w.repository("hooked", map[string]string{
			".respawn/pre-commit.sh": "#!/bin/sh\r\nif true; then\r\n  echo script\r\nfi\r\n",
		})
		w.git(repo, "config", "core.hooksPath", ".githooks")
		const commit = "git commit -q --allow-empty -m Work 2>&1 && git status --porcelain"
		w.create("hooked", "--repo", repo)
		require.Equal(t, "own\nscript", w.sh("hooked", commit))
		w.ok("fork", "hooked", "hooked-copy")
		w.ok("rm", "hooked", "--yes")
		require.Equal(t, "own\nscript", w.sh("hooked-copy", commit))
	})
	t.Run("has the submodules of a URL, and create names one that is gone", func(t *testing.T) {
		w := shared.in(t)
		app := w.repository("served/app", map[string]string{"README": "hello\n"})
		for _, name := range []string{"gone", "lib"} {
			w.repository("served/"+name, map[string]string{"README": name + "\n"})
			w.git(app, "-c", "protocol.file.allow=always", "submodule", "--quiet", "add", "../"+name)
		}
		w.git(app, "commit", "--quiet", "--message=Add submodules")
		require.NoError(t, os.RemoveAll(filepath.Join(w.home, "served/gone")))
		server := httptest.NewServer(&cgi.Handler{
			Path:   filepath.Join(w.git(app, "--exec-path"), "git-http-backend"),
			Env:    []string{"GIT_PROJECT_ROOT=" + w.home + "/served", "GIT_HTTP_EXPORT_ALL=1"},
			Stderr: io.Discard,
		})
		defer server.Close()

		created := w.create("cloned", "--repo", server.URL+"/app")
		require.Contains(t, strings.Join(created.Notices, "\n"), `the submodule "gone" is empty`)
		require.Equal(t, "lib", w.sh("cloned", "cat lib/README && git status --porcelain"))
	})
}
