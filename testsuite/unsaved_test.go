package testsuite_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWorkThatIsNowhereElseIsNamedBeforeItIsLost(t *testing.T) {
	t.Parallel()
	p := onProcesses(t).withGitUser().newProject(t, "web", "git init -q --bare origin; repo app; line b 1 user")
	p.upload()
	const warning = "web has work that was never pulled, applied or pushed: "
	// With no terminal to ask on, these only warn.
	requireSafe := func() { require.NotContains(t, p.respawn(2, "rm").stderr, "Note:") }
	requireSafe()

	p.remote("line a 1 one")
	for _, command := range []string{"rm", "reset", "archive"} {
		require.Contains(t, p.respawn(2, command).stderr, warning+"a\n", command)
	}
	require.NotContains(t, p.respawn(2, "reset", "--keep-workspace").stderr, warning)
	p.pull()
	requireSafe()
	p.remote("line a 1 two")
	p.apply()
	requireSafe()

	p.remote("line a 1 three; git commit -qm Three a")
	require.Contains(t, p.respawn(2, "rm").stderr, warning+"a\n")
	p.remote("git remote add origin " + p.top + "/origin; git push -q origin main")
	p.respawn(0, "recycle")
	requireSafe()
	p.remote("echo x > c; git add c")
	require.Contains(t, p.as("web/main").respawn(0, "rm", "--yes").stderr, warning)
}
