package testsuite_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
)

func TestATurnAndASetupGoOnThroughAKillOfEverything(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	box := w.create("web", w.script("echo before; if test -e slow; then "+gated("setup")+"; fi"))
	inside := func(line string) string {
		return w.engine.Run(t, "exec", "--workdir", sandbox.ProjectDir, box.ContainerID, "sh", "-c", line)
	}

	turn := w.background("prompt", "web", "!echo one\n!"+gated("a")+"\n!touch finished")
	w.awaitFile("web", "a.started")
	w.dev.end(syscall.SIGKILL)
	inside("touch a.go; until [ -e finished ]; do sleep 0.05; done")
	w.start()
	require.Equal(t, "one\npassed a", turn().stdout, turn().stderr)
	require.Equal(t, 1, strings.Count(turn().stderr, "● echo one"))
	require.Equal(t, "x", inside("cat a.started"))
	require.Len(t, w.turns("web")[0].Events, 6)

	inside("touch slow")
	restart := w.background("restart", "web")
	w.awaitStep("web", "Running setup")
	inside("until [ -e setup.started ]; do sleep 0.05; done")
	w.dev.end(syscall.SIGKILL)
	w.start()
	inside("touch setup.go")
	require.Zero(t, restart().code, restart().stderr)
	require.Equal(t, "x", inside("cat setup.started"))
	require.Equal(t, "before\npassed setup", w.ok("log", "web", "--setup").stdout)
}

func TestSIGTERMLeavesSandboxesAndTurnsRunning(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	box := w.create("web")
	started := w.engine.Run(t, "inspect", "--format", "{{.State.StartedAt}}", box.ContainerID)
	patient := w.env
	w.env = append(slices.Clone(patient), "RESPAWN_PATIENCE=")
	turn := w.liveTurn("web", "a", "--request-id", "p")
	w.env = patient
	w.dev.end(syscall.SIGTERM)
	require.Zero(t, w.dev.cmd.ProcessState.ExitCode())
	require.Equal(t, 5, turn().code)
	require.Contains(t, turn().stderr, "--request-id p")

	w.start().sh("web", "touch a.go")
	require.Equal(t, "passed a", w.ok("prompt", "web", "!"+gated("a"), "--request-id", "p").stdout)
	require.Equal(t, started, w.engine.Run(t, "inspect", "--format", "{{.State.StartedAt}}", box.ContainerID))
}

func TestTheBucketAloneIsEnough(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	w.create("web")
	w.create("idle", "--idle-archive", "1h")
	w.prompt("web", "The codeword is PELICAN.\n!echo draft > notes")
	w.ok("set", "idle", "--idle-archive", "5s")
	w.dev.end(syscall.SIGKILL)
	w.removeAll()
	entries, err := os.ReadDir(w.home)
	require.NoError(t, err)
	for _, entry := range entries {
		if entry.Name() != "bucket" {
			require.NoError(t, os.RemoveAll(filepath.Join(w.home, entry.Name())))
		}
	}

	w.start()
	require.Equal(t, sandbox.Recycled, asJSON[[]sandbox.Sandbox](w, "ls")[1].State)
	require.Len(t, w.turns("web"), 1)
	require.Equal(t, sandbox.Native, w.operate("resume", "web").Conversations[0].Memory)
	w.requireRecall("web", sandbox.Native, "PELICAN")
	require.Equal(t, "draft", w.sh("web", "cat notes"))
	w.awaitState("idle", sandbox.Archived)
}
