package testsuite_test

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/starter"
)

func TestSync(t *testing.T) {
	t.Parallel()
	w := onProcesses(t).withGitUser()

	t.Run("brings commits and edits, keeps the agent's work, checkpoints first and tells the agent", func(t *testing.T) {
		p := w.newProject(t, "both", "repo app")
		p.upload()
		p.prompt(p.name, "!sed -i 12s/.*/agent/ a; git commit -qam Theirs; echo draft > c; git add c")
		p.local("line a 1 user; save Mine; line b 1 user")
		p.respawn(0, "stop")
		require.Equal(t, []string{"modified a", "modified b"}, p.sync("--check"))
		synced := parse[starter.Synced](p.world, p.respawn(0, "sync", "--json", "--request-id", "once"))
		require.Equal(t, "user\nagent\nTheirs\nMine\n M b\nA  c",
			p.remote("git show HEAD:a | sed -n '1p;12p'; git log --no-walk=unsorted --format=%s HEAD^1 HEAD^2; git status -s"))
		repeated := parse[starter.Synced](p.world, p.respawn(0, "sync", "--json", "--request-id", "once"))
		require.Equal(t, synced.Checkpoint, repeated.Checkpoint)
		require.Empty(t, p.sync())
		p.prompt(p.name, "Hello.")
		heard := p.prompt(p.name, `!cat "$SCRIPTED_HOME"/sessions/*`).Reply
		require.Contains(t, heard, "The user has changed these files, so read them again: a, b.")
		files, _ := p.pull()
		require.Equal(t, "a\nc", files)

		p.respawn(0, "restore", "--yes", "--checkpoint", synced.Checkpoint.ID)
		require.Equal(t, "1\nTheirs", p.remote("head -1 a; git log -1 --format=%s"))
		require.Equal(t, []string{"modified a", "added c"}, p.apply())
		require.Equal(t, "user\nuser", p.local("head -qn1 a b"))
		require.Equal(t, []string{"modified a", "modified b"}, p.sync())
	})
	t.Run("changes nothing on a conflict, or while an agent works", func(t *testing.T) {
		p := w.newProject(t, "refused", "repo app")
		p.upload()
		p.remote("line a 1 agent")
		p.local("line a 1 user; line b 1 user; save Mine")
		state := everyFile + "; git log --format=%H; git status -s"
		before := p.remote(state)
		require.Contains(t, p.respawn(4, "sync").stderr, "  a: the same lines were changed on both sides")
		require.Equal(t, before, p.remote(state))

		p.local("line a 1 agent; mkdir dir; echo x > dir/x")
		p.remote("echo x > dir")
		require.Contains(t, p.respawn(4, "sync").stderr, "dir/x: dir is in its way")
		require.Equal(t, before, p.remote("rm dir; "+state))

		turn := p.liveTurn(p.name, "gate")
		require.Contains(t, p.respawn(4, "sync").stderr, "an agent is working")
		p.remote("touch gate.go")
		require.Zero(t, turn().code)
	})
	t.Run("follows an amend and a switch, and refuses a clone that is behind", func(t *testing.T) {
		p := w.newProject(t, "follows", "repo app; git clone -q . ../stale; line a 1 user; save Second")
		p.upload()
		require.Contains(t, p.at("stale").respawn(4, "sync", "--dir", ".").stderr, "pull or merge that first")
		p.remote("line b 1 agent")
		p.local("git switch -qc topic; line a 1 amended; git commit -qa --amend -m Amended")
		p.sync()
		require.Equal(t, "topic\nAmended\nStart\n M b",
			p.remote("git branch --show-current; git log --format=%s; git status -s"))

		p.local("git switch -q main")
		require.Contains(t, p.respawn(0, "sync").stderr, "is now on branch main")
		require.Contains(t, p.respawn(2, "rm").stderr, "pushed: b\n")
		p.local("git switch -q topic; ! git rebase -q main >/dev/null")
		require.Contains(t, p.respawn(4, "sync").stderr, "in the middle of a git merge or rebase")
	})
	t.Run("goes on from a pull that was merged", func(t *testing.T) {
		p := w.newProject(t, "merged", "repo app")
		p.upload()
		p.remote("line a 1 agent; echo x > debug; save Theirs")
		p.pull()
		p.local("git merge -q respawn/merged; line a 1 user; git rm -q debug; save Mine")
		p.remote("line b 1 later")
		p.pull()
		require.Equal(t, []string{"modified a", "deleted debug"}, p.sync())
		require.Equal(t, p.local("git rev-parse HEAD"), p.remote("git rev-parse HEAD"))

		p.remote("save Later")
		p.pull()
		p.local("echo x > c; save More; git cherry-pick respawn/merged")
		require.Equal(t, []string{"added c"}, p.sync())
		require.Equal(t, p.local("git rev-parse HEAD"), p.remote("git status -s; git rev-parse HEAD"))
		require.Empty(t, p.apply())
	})
	t.Run("merges no branch that the user has left, and moves none that the agent has gone to", func(t *testing.T) {
		p := w.newProject(t, "left", "repo app; git switch -qc feature; line a 1 feature; save Feature")
		p.upload()
		p.remote("line b 1 agent; save Theirs")
		p.local("git switch -q main; echo x > c; save Main")
		require.Contains(t, p.respawn(4, "sync").stderr, "a branch that you have left")

		p.local("git switch -q feature; echo x > d; save More")
		p.remote("git switch -q main")
		require.Contains(t, p.respawn(0, "sync").stderr, "is off the synced history, so it stays")
		require.Equal(t, "Start\n?? d", p.remote("git log --format=%s; git status -s"))
	})
	t.Run("sends no file that git has come to ignore, and no mode that git does not keep", func(t *testing.T) {
		p := w.newProject(t, "private", "repo app; echo KEY= > .env")
		p.upload()
		p.local("echo KEY=real > .env; echo .env > .gitignore; git config core.fileMode false; chmod +x a")
		require.Contains(t, p.respawn(0, "sync").stderr, "git ignores them on your side: .env")
		require.Equal(t, "KEY=", p.remote("test -e .gitignore -a ! -x a; cat .env"))
	})
	t.Run("brings a new submodule as files, whose changes pull does not pass over", func(t *testing.T) {
		p := w.newProject(t, "added", "(repo lib); repo app")
		p.upload()
		p.local("git submodule -q add ../lib; save Library")
		require.Equal(t, []string{"added .gitmodules", "added lib/a", "added lib/b"}, p.sync())
		p.remote("line lib/a 1 agent")
		_, told := p.pull()
		require.Contains(t, told, "respawn apply brings those: lib")
		require.Equal(t, []string{"modified lib/a"}, p.apply())
	})
	t.Run("and apply keep each side's line ends, between a URL and a clone with CRLF", func(t *testing.T) {
		p := w.newProject(t, "crlf", "(repo source); git clone -q -c core.autocrlf=true source app; cd app")
		p.create(p.name, "--repo", "file://"+p.top+"/source")
		require.Empty(t, p.sync())
		p.remote("line a 12 agent")
		p.local(`line a 1 user; printf 'new\r\n' > c`)
		require.Equal(t, []string{"modified a", "added c"}, p.sync())
		require.Equal(t, []string{"modified a"}, p.apply())
		require.Empty(t, p.sync())
		const ends = `head -1 a; tail -1 a; cat a b c | tr -dc '\r' | wc -c`
		require.Equal(t, "user\nagent\n0", p.remote(ends))
		require.Equal(t, "user\r\nagent\r\n25", p.local(ends))
	})
	t.Run("brings commits from outside a sparse checkout, and hides no deletion inside it", func(t *testing.T) {
		p := w.newProject(t, "sparse", `(repo source; mkdir in out; seq 3 > out/old; save)
			git clone -q --sparse source app; cd app; git sparse-checkout set in`)
		p.upload()
		whole := p.as("whole")
		p.create(whole.name, "--repo", "file://"+p.top+"/source")
		p.remote("mkdir -p in; echo x > in/draft")
		p.apply()
		p.remote("rm in/draft")
		p.at("source").local("seq 4 > out/old; seq 5 > out/new; save Upstream")
		p.local("git pull -q; save Mine")

		require.Empty(t, p.sync())
		require.Equal(t, "D in/draft", p.remote("test ! -e out; git status -s"))
		require.Equal(t, []string{"deleted in/draft"}, p.apply())
		p.local("save Deleted")
		require.Empty(t, whole.sync())
		require.Equal(t, "4\n5", whole.remote("git status -s; tail -qn1 out/old out/new"))
		require.Empty(t, whole.apply())
	})
	t.Run("mends the setup of a sandbox in error", func(t *testing.T) {
		p := w.newProject(t, "mended", "repo app; mkdir .respawn; echo false > .respawn/setup.sh")
		p.respawn(1, "create", "--agent=scripted", "--repo=.")
		p.local("echo true > .respawn/setup.sh")
		require.Equal(t, []string{"modified .respawn/setup.sh"}, p.sync())
		p.respawn(0, "restart")
	})
}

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
