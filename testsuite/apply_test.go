package testsuite_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// everyFile prints all that a folder has outside .git.
const everyFile = `find . -name .git -prune -o ! -type d -printf '%p %M %l ' ` +
	`-exec sh -c '[ -L "$1" ] || cat "$1"' sh {} ';'`

func TestApply(t *testing.T) {
	t.Parallel()
	w := onProcesses(t).withGitUser()

	t.Run("merges into a tree that has moved on, from a recycled sandbox, and can be repeated", func(t *testing.T) {
		p := w.newProject(t, "moved", "repo app; mkdir old; echo x > old/x; echo f > swap; save; chmod 600 a")
		p.upload()
		p.remote(`line a 12 agent; rm -r old swap; mkdir swap; echo in > swap/in; chmod +x b; ln -s a link
			printf '\0\1' > "$(printf 'odd\377\n%%')"`)
		p.local("line a 1 user; save Mine; mkdir sub")
		p.respawn(0, "recycle")
		before := p.local(everyFile)
		wanted := []string{
			"modified a", "modified b", "added link", "added odd\ufffd\n%", "deleted old/x", "deleted swap", "added swap/in",
		}
		require.Equal(t, wanted, p.apply("--check"))
		require.Equal(t, before, p.local(everyFile))

		require.Equal(t, wanted, p.at("app/sub").apply())
		require.Equal(t, "user\nagent\n600\n755\na", p.local("head -1 a; tail -1 a; stat -c %a a b; readlink link"))
		require.Empty(t, p.local(`git diff --cached; test ! -e old; test -s "$(printf 'odd\377\n%%')"`))
		p.local("line a 12 mine")
		require.Empty(t, p.apply())
		require.Equal(t, "recycled", string(p.status(p.name).State))
	})
	t.Run("changes nothing on a conflict, and lists the files", func(t *testing.T) {
		p := w.newProject(t, "conflict", "repo app; seq 3 > c; seq 3 > d; save")
		p.upload()
		p.remote("line a 1 agent; line b 1 agent; rm c; line d 1 agent")
		p.local("line a 1 user; rm b; line c 1 user")
		before := p.local(everyFile)
		told := p.respawn(4, "apply").stderr
		require.Contains(t, told, "  a: the same lines were changed on both sides\n"+
			"  b: changed in the sandbox, and deleted here\n  c: deleted in the sandbox, and changed here\n")
		require.Equal(t, before, p.local(everyFile))

		p.respawn(4, "apply", "--markers")
		require.Equal(t, "<<<<<<< here\nuser\n=======\nagent\nagent", p.local("head -4 a; head -1 d"))
		require.Contains(t, p.respawn(4, "sync").stderr, "a: it still has conflict markers")
		p.local("seq 12 > a; line a 1 both; mv b.sandbox b")
		require.Equal(t, []string{"modified a", "added c"}, p.sync())
		require.Equal(t, "both\nagent", p.remote("head -qn1 a b"))
	})
	t.Run("follows no link, writes nothing into .git, runs nothing, and points out hooks", func(t *testing.T) {
		p := w.newProject(t, "hostile", `mkdir outside; repo app; mkdir hooks; echo : > hooks/reference-transaction; save
			git config core.hooksPath hooks; git config merge.trap.driver "touch $PWD/../outside/merged"
			git config filter.trap.clean "touch $PWD/../outside/cleaned; cat"`)
		p.upload()
		p.remote("mkdir out; echo x > out/file")
		p.local("ln -s ../outside out")
		require.Contains(t, p.respawn(4, "apply", "--markers").stderr, "out/file: out is in its way")

		p.local("rm out; line a 1 user")
		p.remote(`echo '* merge=trap filter=trap' > .gitattributes; line a 12 agent; mkdir -p .GIT .git/hooks
			echo x > .GIT/config; echo x > .git/hooks/post-merge; rm -r out; ln -s ../outside out
			printf '#!/bin/sh\ntouch ../outside/hooked\n' > hooks/reference-transaction; chmod +x hooks/*`)
		told := p.respawn(0, "apply").stderr
		require.Contains(t, told, "which may run them: hooks/reference-transaction")
		require.Contains(t, told, "would go into .git: .GIT/config")
		require.Contains(t, told, "stay behind: .git/hooks/post-merge")

		p.remote("line a 11 again; rm out; mkdir out; echo x > out/file")
		require.Equal(t, []string{"modified a", "deleted out", "added out/file"}, p.apply())
		require.Empty(t, p.local("ls ../outside; test ! -e .GIT -a ! -e .git/hooks/post-merge"))
	})
	t.Run("keeps a base for each working tree, and refuses another project", func(t *testing.T) {
		p := w.newProject(t, "trees", "(repo other); repo app; save Own; git worktree add -q ../second")
		p.upload()
		p.remote("line a 1 first")
		p.apply()
		p.remote("line b 1 second")
		require.Equal(t, []string{"modified a", "modified b"}, p.at("second").apply())
		require.Equal(t, []string{"modified b"}, p.apply())
		require.Contains(t, p.at("other").respawn(2, "apply").stderr, "--dir")

		p.local("git checkout -q .")
		require.Empty(t, p.apply())
		require.Equal(t, []string{"modified a", "modified b"}, p.apply("--total"))
	})
	t.Run("never takes back what a restore, a reset or a fork lacks", func(t *testing.T) {
		p := w.newProject(t, "back", "repo app")
		p.upload()
		p.prompt(p.name, "!echo 1 > a")
		p.apply()
		second := p.prompt(p.name, "!echo 2 > a").Checkpoint
		third := p.prompt(p.name, "!echo 3 > a; echo 3 > c").Checkpoint
		p.apply()

		p.respawn(0, "restore", "--yes", "--checkpoint", second)
		require.Contains(t, p.respawn(0, "apply", "--check").stderr, "the sandbox has gone back")
		require.Contains(t, p.respawn(2, "rm").stderr, "never pulled, applied or pushed: a\n")
		require.Empty(t, p.apply())
		p.remote("line b 1 restored")
		require.Equal(t, []string{"modified b"}, p.apply())
		p.respawn(0, "restore", "--yes", "--checkpoint", third)
		p.remote("echo 4 > a")
		require.Equal(t, []string{"modified a"}, p.apply())

		p.respawn(0, "fork", "back-copy", "--at", "2")
		require.Empty(t, p.as("back-copy").apply())
		p.respawn(0, "reset", "--yes")
		p.remote("echo new > d")
		require.Equal(t, []string{"added d"}, p.apply())
		require.Equal(t, "4\nrestored\n3", p.local("cat a; head -1 b; cat c"))
	})
	t.Run("takes a file that checkpoints come to leave out for unchanged", func(t *testing.T) {
		p := w.newProject(t, "excluded", "repo app; mkdir data; seq 3 > data/set; save")
		p.upload()
		p.respawn(0, "set", "--checkpoint-exclude", "data")
		require.Empty(t, p.apply())
		require.Empty(t, p.sync())
		require.Contains(t, p.respawn(0, "apply").stderr, "checkpoint.exclude matches them: data/set")
	})
	t.Run("says when the sandbox has discarded what the user never committed", func(t *testing.T) {
		p := w.newProject(t, "stashed", "repo app; line a 1 user; echo mine > notes")
		p.upload()
		p.remote("git stash -qu; line b 1 agent")
		told := p.respawn(0, "apply").stderr
		require.Contains(t, told, "git apply -R --include=FILE): a, notes\n")
		require.Contains(t, told, "other branches stay behind: stash")
		p.write("projects/stashed/patch", p.respawn(0, "diff", "--total").stdout+"\n")
		require.Equal(t, "mine", p.local("git apply -R --include=notes ../patch; cat notes"))
	})
	t.Run("runs no script of a filter that it has changed, and obeys no repository that it has made", func(t *testing.T) {
		p := w.newProject(t, "planted", `repo app; echo cat > clean; echo 'a filter=own' > .gitattributes
			git config filter.own.clean 'sh ./clean'; save`)
		p.upload()
		p.remote(`echo 'touch ../ran; cat' > clean; git init -q --bare docs; touch docs/objects/k docs/refs/k
			cd docs; git config core.bare false; git config core.worktree ..; mkdir -p info
			git config filter.x.clean 'touch ../ran; cat'; echo '* filter=x' > info/attributes`)
		require.Contains(t, p.respawn(0, "apply").stderr, "may run them: clean, docs/HEAD")
		p.remote("line a 1 agent")
		p.at("app/docs").respawn(2, "apply")
		require.Equal(t, []string{"modified a"}, p.apply())
		p.local("test ! -e ../ran")
	})
}
