package testsuite_test

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
)

const (
	withSubmodule = "(repo lib); repo app; git submodule -q add ../lib; save"
	withLFS       = `repo app; git lfs install --local >/dev/null; git lfs track '*.bin' >/dev/null
		seq 2000 > big.bin; seq 3000 > other.bin; save`
)

func TestRepositoriesAsPeopleHaveThem(t *testing.T) {
	t.Parallel()
	w := onProcesses(t).withGitUser()

	t.Run("a linked worktree has its history, and nothing names the user's machine", func(t *testing.T) {
		p := w.newProject(t, "linked", "repo app; git worktree add -q -b topic ../linked; cd ../linked")
		p.upload()
		require.Equal(t, "topic\nStart", p.remote("git branch --show-current; git log --format=%s"))
		require.Empty(t, p.remote("! grep -rlF "+p.top+" .git"))
		p.remote("line a 1 agent; save Work")
		files, _ := p.pull()
		require.Equal(t, "a", files)
	})
	t.Run("a folder of a monorepo goes without history, says so, and takes its changes back", func(t *testing.T) {
		p := w.newProject(t, "part", "repo mono; mkdir web; seq 12 > web/c; echo deps/ > .gitignore; save; cd web")
		told := p.upload()
		require.Contains(t, told, "history")
		require.Contains(t, told, "--repo "+filepath.Dir(p.dir))
		require.Equal(t, "c", p.remote("ls -A; line c 1 agent"))
		require.Equal(t, []string{"modified c"}, p.at("mono").apply())
		require.Equal(t, "M web/c", p.at("mono").local("git status --porcelain"))

		p.remote("mkdir -p deps/lib; echo x > deps/lib/x; echo y > deps/y")
		p.local("mkdir deps; ln -s .. deps/lib")
		require.Contains(t, p.respawn(0, "apply").stderr, "git ignores them on your side: deps/lib/x, deps/y")
		require.Equal(t, "lib", p.local("ls deps"))
		require.Empty(t, p.sync())
	})
	t.Run("work in a submodule or an inner repository is named by pull and brought by apply", func(t *testing.T) {
		p := w.newProject(t, "inner", withSubmodule)
		p.upload()
		p.remote("line lib/a 1 agent; (repo tool); git init -q empty")
		files, told := p.pull()
		require.Empty(t, files)
		require.Contains(t, told, "stay behind, and respawn apply brings their files: empty, lib, tool")
		require.Contains(t, p.respawn(2, "rm").stderr, "never pulled, applied or pushed: lib/a, tool/a, tool/b")
		require.Equal(t, []string{"modified lib/a", "added tool/a", "added tool/b"}, p.at("app/lib").apply())
		require.Equal(t, "a\nb", p.local("ls -A tool"))
	})
	t.Run("an agent's worktree stays out", func(t *testing.T) {
		p := w.newProject(t, "worktree", "repo app")
		p.upload()
		p.remote("line a 1 agent; git worktree add -q -b side trees/side; cd trees/side; line b 1 side; save")
		files, told := p.pull()
		require.Equal(t, "a", files)
		require.Contains(t, told, "worktrees of the agent's stay behind: trees/side")
		require.Contains(t, told, "switch to it in the sandbox: side")
		require.Equal(t, []string{"modified a"}, p.apply())
		require.Contains(t, p.respawn(0, "rm", "--yes").stderr, "pushed: trees/side; commits on side")
	})
	t.Run("signing and hooks of the user's machine are left out and named", func(t *testing.T) {
		p := w.newProject(t, "signed", `repo app; git config commit.gpgSign true; git config user.signingKey ABC
			printf '#!/bin/sh\nexec /opt/absent/lint\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit`)
		told := p.upload()
		require.Contains(t, told, "commit.gpgsign")
		require.Contains(t, told, "pre-commit")
		require.Equal(t, "Work", p.remote("save Work; git log -1 --format=%s"))
	})
	t.Run("the identity is that of the repository, wherever create runs", func(t *testing.T) {
		p := w.newProject(t, "identity", `git config -f work user.email work@example.com
			git config --global "includeIf.gitdir:$PWD/app/.path" "$PWD/work"; repo app`)
		p.create(p.name, "--repo", p.dir)
		require.Equal(t, "work@example.com", p.remote("save; git log -1 --format=%ae"))
	})
	t.Run("an ignored .env is named, and include brings it through a reset and both ways", func(t *testing.T) {
		p := w.newProject(t, "env", "repo app; echo .env > .gitignore; save; seq 12 > .env")
		require.Regexp(t, `\.env.*--include|--include.*\.env`, p.as("bare-env").upload())
		require.Contains(t, p.upload("--include", ".env"), "as they are")
		p.respawn(0, "reset", "--yes")
		p.remote("line .env 12 agent")
		p.local("line .env 1 user")
		require.Equal(t, []string{"modified .env"}, p.sync())
		files, told := p.pull()
		require.Empty(t, files)
		require.Contains(t, told, "since git ignores them; respawn cp copies one: .env")
		require.Equal(t, []string{"modified .env"}, p.apply())
		require.Equal(t, p.remote("cat .env"), p.local("cat .env; rm .env"))
		require.Equal(t, []string{"deleted .env"}, p.sync())
	})
	t.Run("the user's uncommitted changes are kept apart from the agent's", func(t *testing.T) {
		p := w.newProject(t, "dirty", "repo app; seq 12 > c; save; line a 1 user; git add a; rm b; echo notes > new")
		p.upload()
		require.Equal(t, p.local("git status --porcelain"), p.remote("git status --porcelain; line c 12 agent"))
		files, told := p.pull()
		require.Equal(t, "c", files)
		require.Empty(t, told)

		p.remote("line a 12 agent")
		p.pull()
		require.Equal(t, "1\nagent", p.local("git show respawn/dirty:a | sed -n '1p;12p'"))
		p.remote("line a 12 12")
		p.pull()
		require.Equal(t, "user\nagent", p.local("git merge -q respawn/dirty; head -1 a; tail -1 c"))

		p.remote("save All")
		_, told = p.pull()
		require.Contains(t, told, "may have your own uncommitted changes too")
	})
	t.Run("a file whose blob is older than its attributes is not the agent's work", func(t *testing.T) {
		p := w.newProject(t, "stale", `repo app; printf 'x\r\n' > old.txt; touch -d 2020-01-01 old.txt; save
			echo '*.txt text' > .gitattributes; git add .gitattributes; git commit -qm Attributes`)
		p.upload()
		files, _ := p.pull()
		require.Empty(t, files)
	})
	t.Run("a filter of the user's leaves the sandbox clean, and pull names what went without it", func(t *testing.T) {
		p := w.newProject(t, "filtered", `repo app; echo '*.secret filter=rot' > .gitattributes
			git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'
			echo one > 1.secret; echo two > 2.secret; save`)
		p.upload()
		require.Equal(t, "one", p.remote("git status --porcelain; cat 1.secret; echo new > 2.secret"))
		files, told := p.pull()
		require.Equal(t, "2.secret", files)
		require.Contains(t, told, "unfiltered")
		require.Equal(t, []string{"modified 2.secret"}, p.apply())
		require.Equal(t, "new", p.local("cat 2.secret"))
	})
}

// The image has no git-lfs, and the user's machine has the real one.
func TestLFSFilesChangeOnlyWhereTheyWereChangedInAnImageWithNoMktemp(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "git-lfs")
	p := onDocker(t).withGitUser().newProject(t, "web", withLFS)
	p.upload()
	require.Empty(t, p.remote("rm /usr/bin/mktemp; rm -r /tmp; git status --porcelain; line a 1 agent"))
	files, _ := p.pull()
	require.Equal(t, "a", files)

	p.remote("seq 5 > other.bin; git commit -qam Work; rm big.bin; git checkout -q big.bin")
	p.write("projects/web/patch", p.respawn(0, "diff", "--total").stdout+"\n\n")
	require.Equal(t, "5", p.local("git apply ../patch; tail -n1 other.bin; git checkout -q ."))
	files, _ = p.pull()
	require.Equal(t, "a\nother.bin", files)
	require.Contains(t, p.local("git show respawn/web:other.bin"), "oid sha256:")
	require.Equal(t, "2000\n5", p.local("git merge -q respawn/web; git lfs fsck >&2; tail -qn1 big.bin other.bin"))

	p.local("seq 7 > big.bin; save Mine")
	require.Equal(t, []string{"modified big.bin"}, p.sync())
	require.Equal(t, "7", p.remote("git status --porcelain; tail -n1 big.bin"))
	require.Empty(t, p.apply())
}

func TestASandboxThatTheReleaseMadeCanBePulledFrom(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Docker(t)).withGitUser()
	old := w.released().start()
	made := old.newProject(t, "web", withSubmodule)
	made.upload()
	made.remote("rm /usr/bin/mktemp; line a 1 agent; save Work; line b 1 agent; line lib/a 1 agent")
	old.dev.end(syscall.SIGTERM)

	p := *made
	p.world = w.start()
	files, told := p.pull()
	require.Equal(t, "a\nb", files)
	require.Contains(t, told, "guest is too old")
	require.Contains(t, p.respawn(4, "apply").stderr, "respawn pull web brings its work")

	p.respawn(0, "recycle")
	files, told = p.pull()
	require.Equal(t, "a\nb", files)
	require.Contains(t, told, "respawn apply brings their files: lib")
	require.Contains(t, p.respawn(0, "reset", "--yes").stderr, "it is not known whether web has unsaved work")

	p.remote("line a 2 again")
	require.Equal(t, []string{"modified a"}, p.apply())
	made.respawn(0, "pull", "--branch", "by-the-release")
	require.Equal(t, "a", p.local("git diff --name-only HEAD by-the-release"))
}
