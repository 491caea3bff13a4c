package testsuite_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/starter"
)

// runs gives a prompt to the scripted agent, on the project's folder. The command must end with a code.
func (p *project) runs(code int, prompt string, flags ...string) result {
	p.Helper()
	flags = append([]string{"--agent=scripted", "--image", p.image, "--repo=."}, flags...)
	return p.as(prompt).respawn(code, "run", flags...)
}

func TestRunPrintsThePatchOfTheAgentsOwnWorkAndLeavesNoSandbox(t *testing.T) {
	t.Parallel()
	w := onProcesses(t).withGitUser()
	p := w.newProject(t, "app", "repo app; echo '*.log' > .gitignore; save; line b 1 uncommitted")
	prompts := filepath.Join(w.home, "prompts")
	prompt := "!echo x >> " + prompts +
		"; echo new >> a; echo new >> b; printf '\\0\\1' > binary; touch out.log; echo said"
	flags := []string{w.script("echo set up | tee by-setup"), "--check", "touch by-check", "--request-id", "job/1"}

	first := p.runs(0, prompt, flags...)
	require.Regexp(t, `(?s)set up.*said.*not in the patch: 1`, first.stderr)
	require.Empty(t, w.states())
	w.requireNoLeak()
	w.write("patch", first.stdout+"\n\n")
	p.local("git apply " + filepath.Join(w.home, "patch"))
	require.Equal(t, "M a\n M b\n?? binary", p.local("git status --short"))

	// The bucket alone has the patch, and the folder is no longer what was uploaded.
	w.dev.end(syscall.SIGKILL)
	databases, err := filepath.Glob(filepath.Join(w.home, "temporal*"))
	require.NoError(t, err)
	require.NotEmpty(t, databases)
	for _, database := range databases {
		require.NoError(t, os.RemoveAll(database))
	}
	w.start()
	require.Equal(t, first.stdout, p.runs(0, prompt, flags...).stdout)
	require.Equal(t, "x", w.file("prompts"))
	require.Contains(t, p.runs(4, "Another prompt", flags...).stderr, "used for another request")

	p.local("git checkout -q a b; rm binary; line a 1 mine; echo mine >> b")
	require.Contains(t, p.runs(4, prompt, append(flags, "--apply")...).stderr, "--request-id job/1, and without --apply")
	p.local("git checkout -q b")
	require.Contains(t, p.runs(0, prompt, append(flags, "--apply")...).stdout, "3 files changed")
	require.Equal(t, "mine\nnew", p.local("head -1 a; tail -1 a"))
	require.Empty(t, p.runs(0, "Change nothing").stdout)

	const writeLatin1 = `!printf 'caf\351' > menu`
	require.Contains(t, p.runs(0, writeLatin1, "--request-id", "latin").stdout, "+caf\xe9")
	inJSON := parse[struct{ Patch *string }](w, p.runs(0, writeLatin1, "--request-id", "latin", "--json"))
	require.Nil(t, inJSON.Patch, "JSON would change its bytes")
}

func TestARunThatFailsStillHasItsPatchAndItsSandboxGoes(t *testing.T) {
	t.Parallel()
	w := onProcesses(t).withGitUser()
	p := w.newProject(t, "app", "repo app")

	failed := p.runs(1, "!touch first", "--check", "echo '!echo again >> second'; echo oh no; false", "--retries", "2")
	require.Equal(t, 2, strings.Count(failed.stdout, "+again"))
	require.Contains(t, failed.stdout, "b/first")
	require.Regexp(t, `(?s)│ oh no.*the check exited 1`, failed.stderr)
	require.Contains(t, p.runs(1, "!touch first", "--check", "false", "--apply").stderr, "nothing was applied")
	require.Empty(t, p.local("git status --short"))

	late := parse[struct {
		starter.Ran
		Patch string
	}](w, p.runs(1, "!touch begun; sleep 600", "--turn-timeout", "2s", "--check", "true", "--json"))
	require.Contains(t, late.Patch, "b/begun")
	require.Contains(t, late.Failure.Message, "turn 1 did not end well")
	require.Nil(t, late.CheckExitCode)

	require.Contains(t, p.runs(1, "hello", w.script("echo no compiler; false")).stderr, "no compiler")
	require.Empty(t, w.states())
	w.requireNoLeak()
}

func TestARunWaitsForRoomAndKeepsItsSandboxUntilThePatchIsSafe(t *testing.T) {
	t.Parallel()
	w := onProcesses(t, "--max-running", "1")
	w.create("busy")
	turn := w.liveTurn("busy", "a")
	repo := w.repository("app", map[string]string{"a": "a\n"})
	args := []string{"run", "!echo b >> a", "--agent", "scripted", "--repo", repo, "--request-id", "patient"}
	ran := asJSON[starter.Ran](w, append(slices.Clone(args), "--detach")...)
	testenv.Eventually(t, "it has found no room", func() bool {
		return len(w.histories("WorkflowType = 'Create' AND ExecutionStatus = 'Failed'")) > 0
	})
	w.sh("busy", "touch a.go")
	require.Zero(t, turn().code)
	require.Contains(t, w.ok(args...).stdout, "+b")
	w.exits(3, "status", ran.Sandbox)

	h := withHooks(t, "")
	h.on(once("Run", at("before Saving the patch"), always(failFinal)))
	require.Contains(t, h.fails(1, args...).Message, "the sandbox stays")
	require.Equal(t, []string{ran.Sandbox + " stopped"}, h.states())
	require.Contains(t, h.ok("diff", ran.Sandbox).stdout, "+b")
}
