//go:build linux

package guest_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

const (
	project   = "workspace/project/"
	indexLock = project + ".git/index.lock"
	commit    = "git commit -q --allow-empty -m work"
)

// gitGuest starts a guest whose project is a repository with one commit, and which has not run setup.
func gitGuest(t *testing.T) *testGuest {
	g := configuredGuest(t)
	g.sh("git init -q -b main && echo one > file && git add file && git commit -q -m first")
	return g
}

func TestLocksAreRemovedFromEveryRepositoryBeforeSetupEvenIfThatFails(t *testing.T) {
	t.Parallel()
	g := gitGuest(t)
	g.sh(`git init -q made/by/agent && git init -q ../beside && git worktree add -q ../tree && git worktree lock ../tree
		git init -q --bare .git/modules/libs/one && git init -q --bare .git/modules/libs/one/modules/two
		git init -q node_modules/embedded && git config -f .gitmodules submodule.embedded.path node_modules/embedded`)
	locks := []string{
		".git/index.lock", ".git/HEAD.lock", ".git/config.lock", ".git/shallow.lock", ".git/gc.pid",
		".git/packed-refs.lock", ".git/packed-refs.new", ".git/refs/heads/a/b.lock", ".git/logs/HEAD.lock",
		".git/objects/maintenance.lock", ".git/objects/info/commit-graph.lock", ".git/reftable/tables.list.lock",
		".git/worktrees/tree/index.lock", ".git/modules/libs/one/index.lock",
		".git/modules/libs/one/modules/two/HEAD.lock", "made/by/agent/.git/index.lock", "../beside/.git/index.lock",
		"node_modules/embedded/.git/index.lock",
	}
	others := []string{"yarn.lock", "fixture.git/HEAD", "fixture.git/index.lock", ".git/hooks/Gemfile.lock"}
	for _, name := range append(locks, others...) {
		g.write(project+name, "")
	}
	g.write("outside/.git/HEAD", "")
	g.write("outside/.git/index.lock", "")
	g.sh("ln -s ../../outside link && ln -s ../../../../outside/.git .git/modules/link")

	require.NotEmpty(t, g.setup("run", commit+" && echo committed > result; exit 1").Failure)
	require.Equal(t, "committed\n", g.read(project+"result"))
	for _, name := range locks {
		assert.NoFileExists(t, g.path(project, name))
	}
	for _, name := range append(others, ".git/worktrees/tree/locked", "../../outside/.git/index.lock") {
		assert.FileExists(t, g.path(project, name))
	}
}

func TestALockIsRemovedWhenATurnIsCancelledAndBeforeATurn(t *testing.T) {
	t.Parallel()
	g := gitGuest(t)
	g.resume()
	c := g.startConversation()
	step := g.newBlocker()
	c.startTurn(1, "!git init -q inner && touch inner/.git/index.lock && "+step.command())
	step.awaitStart()
	c.cancelTurn(1)
	require.Equal(t, sandbox.Cancelled, c.journal(1).end().StopReason)
	require.NoFileExists(t, g.path(project, "inner/.git/index.lock"))

	g.write(indexLock, "")
	c.load()
	require.Contains(t, c.ask(2, "!"+commit+" && echo committed"), "committed")
}

func TestALockThatAProcessMayHoldIsKept(t *testing.T) {
	t.Parallel()
	g := gitGuest(t)
	g.resume()
	c := g.startConversation()
	for i, holder := range []string{
		`echo two > file && GIT_EDITOR="%s; echo message >" git commit -qa`,
		`{ %s; } 3> .git/index.lock`, // as a library does, in a program with another name
	} {
		step := g.newBlocker()
		output := open(g, guestapi.Exec, shell(fmt.Sprintf(holder, step.command())), nil)
		step.awaitStart()
		c.ask(i+1, "hello")
		require.FileExists(t, g.path(indexLock))
		step.release()
		require.Zero(t, readFrames(t, output).exit)
	}
}

func TestFilesThatACrashLeftEmptyAreMendedAfterARestore(t *testing.T) {
	t.Parallel()
	const emptyObject = `empty() { f=.git/objects/$(git rev-parse "$1" | sed 's,..,&/,'); rm -f $f; : > $f; }; `
	for name, c := range map[string]struct{ damage, history string }{
		"a commit":      {"empty HEAD", "first"},
		"a file's blob": {"empty HEAD:file", "first"},
		"a branch":      {": > .git/refs/heads/main", "second\nfirst"},
		"a tag":         {": > .git/refs/tags/new", "second\nfirst"},
		"HEAD":          {": > .git/HEAD", "second\nfirst"},
		"the index":     {": > .git/index", "second\nfirst"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := gitGuest(t)
			require.Empty(t, g.setup("first", "").Failure)
			g.sh(emptyObject + "echo two > file && git commit -qam second && " + c.damage)
			saved := &snapshot{}
			saved.pack(g)
			require.NoError(t, saved.unpack(g, true))
			g.resume()

			require.Equal(t, c.history, g.sh("git log --format=%s"))
			require.Equal(t, "main", g.sh("git branch --show-current"))
			require.Equal(t, "two", g.sh("git add file && "+commit+" && git gc -q && git show HEAD:file"))
		})
	}
}

func TestExcludePatternsCutIntoGitsFolderOnlyIfTheyNameIt(t *testing.T) {
	t.Parallel()
	source := gitGuest(t)
	source.sh("git gc -q && git switch -qc build/x && " + commit)
	source.write(project+"build/output", "")
	source.write(project+".git/lfs/large", "")
	patterns := []string{"**/*.pack", "**/objects/**", "**/logs", "**/build/**", "**/.*", "**/.git/lfs"}
	saved := &snapshot{tree: guestapi.Tree{Exclude: patterns}}
	saved.pack(source)

	target := newGuest(t)
	require.NoError(t, saved.unpack(target, false))
	target.configure()
	require.Equal(t, "work\nfirst", target.sh("git fsck && git log --format=%s build/x"))
	require.NoDirExists(t, target.path(project, "build"))
	require.NoDirExists(t, target.path(project, ".git/lfs"))
}
