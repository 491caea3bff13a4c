package testsuite_test

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASyncThatFailsAfterItsWriteLeavesFilesHeadAndBaseAsBefore(t *testing.T) {
	t.Parallel()
	h := withHooks(t, "")
	p := h.withGitUser().newProject(t, "web", "repo app")
	p.upload()
	p.remote("line a 12 agent")
	p.local("line a 1 user; save Mine; rm b; echo new > c%")
	state := everyFile + "; git log --format=%H; git status -s"
	before := p.remote(state)

	// The second failure comes when the base has been moved.
	for _, fault := range []string{"after Writing your changes", "after Recording the base"} {
		h.on(once("Sync", at(fault), always(failFinal)))
		require.Contains(t, p.respawn(1, "sync").stderr, "is running, as before", fault)
		require.Equal(t, before, p.remote(state), fault)
	}
	require.Equal(t, []string{"modified a"}, p.apply())
	require.Equal(t, "user\nagent\nnew", p.local("sed -n '1p;12p' a; cat c%; test ! -e b"))

	require.Equal(t, []string{"modified a", "deleted b", "added c%"}, p.sync())
	require.Equal(t, "user\nagent\nMine", p.remote("sed -n '1p;12p' a; git log -1 --format=%s"))
	require.Empty(t, p.apply())
}

func TestApplyTakesNothingBackAfterAResumeFromAnOlderCheckpoint(t *testing.T) {
	t.Parallel()
	p := onProcesses(t).withGitUser().newProject(t, "web", "repo app")
	p.upload()
	p.prompt("web", "!echo one > a")
	earlier := p.objects("web", "workspace/*")
	p.prompt("web", "!echo two > a; echo two > c")
	require.Equal(t, []string{"modified a", "added c"}, p.apply())

	p.destroy("web")
	for _, layer := range p.objects("web", "workspace/*") {
		if !slices.Contains(earlier, layer) {
			require.NoError(t, os.Truncate(layer, 1))
		}
	}
	require.Contains(t, p.respawn(0, "resume").stderr, "damaged")
	require.Equal(t, "one", p.remote("cat a; line b 1 agent"))
	require.Equal(t, []string{"modified b"}, p.apply())
	require.Equal(t, "two\ntwo", p.local("cat a c"))
}
