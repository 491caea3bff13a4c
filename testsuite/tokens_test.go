package testsuite_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/sandbox"
)

// teammate makes a token, and returns the world of a client that has only that and the worker's URL.
func (w *world) teammate(name string, flags ...string) (*world, string) {
	w.Helper()
	token := w.ok(append([]string{"token", "create", name}, flags...)...).stdout
	mate := w.in(w.T)
	mate.env = []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + w.TempDir(),
		"RESPAWN_URL=" + w.file("url"),
		"RESPAWN_TOKEN=" + token,
		"RESPAWN_PATIENCE=2m",
	}
	return mate, token
}

func TestTeammatesShareAWorker(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	alice, alicesToken := w.teammate("alice")
	bob, _ := w.teammate("bob")
	viewer, _ := w.teammate("dashboard", "--role", "viewer")
	repo := w.repository("app", map[string]string{"a.txt": "a\n"})

	require.Equal(t, "alice", alice.create("web", "--repo", repo, "--request-id", "first").Owner)
	alice.prompt("web", "!echo hers > notes")
	w.prompt("web", "hello")
	turns := alice.turns("web")
	require.Equal(t, []string{"alice", "admin"}, []string{turns[0].By, turns[1].By})
	operation, err := w.client().Operation(t.Context(), "web", "first")
	require.NoError(t, err)
	require.Equal(t, "alice", operation.By)

	bob.exits(3, "prompt", "web", "hello")
	bob.exits(3, "fork", "web", "stolen")
	bob.exits(4, bob.creating("web", "--repo", repo)...)
	bob.create("api")
	require.NotContains(t, bob.ok("ls").stdout, "web")
	require.Regexp(t, `web +alice`, viewer.ok("ls").stdout)

	alice.sh("web", "ln -s /etc out")
	viewer.exits(3, "cp", "web:out/passwd", "copied")
	alice.ok("stop", "web")
	require.Contains(t, viewer.ok("diff", "web", "--total").stdout, "+hers")
	viewer.ok("cp", "web:notes", "copied")
	viewer.exits(5, "prompt", "web", "hello")
	require.Equal(t, sandbox.Stopped, viewer.status("web").State)

	withHerToken, err := dispatch.Dial(temporalOptions(w.address), alicesToken)
	require.NoError(t, err)
	defer withHerToken.Temporal.Close()
	listing := &workflowservice.ListWorkflowExecutionsRequest{Namespace: "default"}
	_, err = withHerToken.Temporal.WorkflowService().ListWorkflowExecutions(t.Context(), listing)
	require.ErrorContains(t, err, "unauthorized")
	w.walk(filepath.Join(w.home, "bucket"), func(path string, content []byte) {
		require.False(t, bytes.Contains(content, []byte(alicesToken)), path)
	})

	command := alice.background("exec", "web", "--", "sh", "-c", "touch begun; sleep 600")
	w.awaitFile("web", "begun")
	w.ok("token", "rm", "alice")
	require.Contains(t, command().stderr, "revoked")
	require.Equal(t, 5, command().code)
	alice.exits(5, "ls")

	// A request outlasts its sandbox, and stays its maker's.
	w.ok("rm", "web", "--yes")
	bob.exits(3, bob.creating("web", "--request-id", "first")...)
	again, _ := w.teammate("alice")
	require.Empty(t, asJSON[[]sandbox.Sandbox](again, "ls"))
}

func TestCreatesAndForksAtOneTimeFillAQuotaExactly(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	alice, _ := w.teammate("alice", "--max-sandboxes", "3")
	alice.create("web")

	var commands []func() result
	for i := range 3 {
		commands = append(commands,
			alice.background(alice.creating(fmt.Sprint("made-", i))...),
			alice.background("fork", "web", fmt.Sprint("forked-", i)))
	}
	var codes []int
	for _, command := range commands {
		codes = append(codes, command().code)
	}
	require.ElementsMatch(t, []int{0, 0, 4, 4, 4, 4}, codes)
	require.Equal(t, sandbox.CodeCapacity, alice.fails(4, alice.creating("next")...).Code)
	require.Len(t, asJSON[[]sandbox.Sandbox](alice, "ls"), 3)

	alice.ok("fork", "web", "web/within")
	alice.ok("rm", "web", "--yes")
	alice.create("next")
}
