package localfiles_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/respawn/respawn/internal/dev/testenv"
)

func TestEveryLayoutGivesAWorkingRepository(t *testing.T) {
	isolate(t)
	for _, l := range slices.Concat(storageLayouts, nestedLayouts, stateLayouts, settingLayouts) {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			l.test(t)
		})
	}
}

func TestARepositoryWithReftableGivesAWorkingOne(t *testing.T) {
	isolate(t)
	recentGit := testenv.Tools("recent", "git", "bin")
	if _, err := os.Stat(recentGit); err != nil {
		testenv.Lack(t, "a git that has reftable")
	}
	t.Setenv("PATH", recentGit+":"+os.Getenv("PATH"))
	layout{
		build: `new ../new --ref-format=reftable; diverge; fails git cherry-pick side~`,
		check: `resolve; git cherry-pick --continue`,
	}.test(t)
}

const (
	lostOrigin = "a path on your machine: origin$"
	serve      = `git config uploadpack.allowFilter true; commit a 2; origin=file://$PWD; cd ..; `
)

var storageLayouts = []layout{
	{name: "unborn", build: `git init -q ../new; cd ../new; echo >staged; git add .; echo >untracked`},
	{name: "empty", build: `git init -q ../new; cd ../new`},
	{name: "detached", build: `git switch -q --detach; commit a 2`},
	{name: "sha256", build: `new ../new --object-format=sha256; echo >c; git add -N c`},
	{name: "separate git dir", build: `new ../new --separate-git-dir=../elsewhere`},
	{
		name:    "git dir inside the working tree",
		build:   `mv .git .store; echo 'gitdir: .store' >.git; git config core.worktree "$PWD"`,
		check:   `fails test -e .store`,
		differs: true,
	},
	{name: "a link as .git", build: `mv .git ../store; ln -s ../store .git`},
	{
		name:    "core.worktree elsewhere",
		build:   `mkdir ../files; git config core.worktree "$PWD/../files"`,
		check:   `test -f dir/b`,
		notices: []string{"those of HEAD"},
		differs: true,
	},
	{
		name: "linked worktree",
		build: `git config extensions.worktreeConfig true; git worktree add -q ../linked; cd ../linked
			git config --worktree pull.rebase true; commit a 2; echo 3 >a`,
		check: `is "$(git config pull.rebase)" true`,
	},
	{
		name:    "bare",
		build:   `git clone -q --bare . ../bare.git; cd ../bare.git`,
		check:   `is "$(git status --porcelain)" ""; is "$(cat dir/b)" 1; is "$(git rev-list --count HEAD)" 2`,
		notices: []string{"those of HEAD", lostOrigin},
		differs: true,
	},
	{name: "worktree of a bare one", build: `git clone -q --bare . ../bare.git; cd ../bare.git; git remote rm origin
		git worktree add -q ../linked main; cd ../linked`},
	{name: "alternates", build: `git gc -q; git clone -qs . '../a:b c'; cd '../a:b c'`, notices: []string{lostOrigin}},
	{name: "shallow", build: serve + `git clone -q --depth=2 $origin new; cd new`, notices: []string{lostOrigin}},
	{
		name:    "without old blobs",
		build:   serve + `git clone -q --filter=blob:none $origin new; cd new`,
		notices: []string{lostOrigin},
	},
	{
		name:    "without old trees",
		build:   serve + `git clone -q --filter=tree:0 $origin new; cd new`,
		notices: []string{lostOrigin},
	},
	{
		name:    "partial and sparse",
		build:   serve + `git clone -q --filter=blob:none --sparse $origin new; cd new`,
		notices: []string{lostOrigin},
	},
	{
		name:  "sparse index",
		build: `commit other/c 1; git sparse-checkout set --sparse-index other; echo 2 >other/c`,
		check: `fails test -e dir; is "$(git sparse-checkout list)" other; git sparse-checkout disable; test -f dir/b`,
	},
	{name: "split index of version 4", build: `git update-index --index-version=4 --split-index; commit a 2`},
	{name: "stale locks", build: `touch .git/index.lock .git/HEAD.lock .git/config.lock .git/refs/heads/main.lock`},
	{
		name:    "broken refs",
		build:   `echo junk >.git/refs/heads/junk; printf '%040d\n' 1 >.git/refs/heads/lost`,
		check:   `is "$(git branch)" "* main"`,
		notices: []string{"the broken ref refs/heads/lost"},
		differs: true,
	},
	{
		name:    "grafts",
		build:   `git rev-parse HEAD >.git/info/grafts`,
		check:   `is "$(git rev-list --count HEAD)" 2`,
		notices: []string{"grafts"},
		differs: true,
	},
}

var nestedLayouts = []layout{
	{
		name: "submodules",
		build: `(new ../inner); (new ../lib; submodule add ../inner; commit c 1)
			submodule add ../lib; submodule add ../inner absent; submodule update --init --recursive; commit c 1
			submodule deinit absent; (cd lib/inner; commit a 2; echo 3 >a)`,
		check:   `is "$(git -C lib/inner status -s)" " M a"; test -f lib/inner/.git/refs/respawn/files; test -d absent`,
		notices: []string{"machine: lib, origin, inner"},
	},
	{
		name:    "a submodule's folder",
		build:   `(new ../lib); submodule add ../lib; cd lib`,
		notices: []string{lostOrigin},
	},
	{
		name: "a submodule in an ignored folder",
		build: `(new ../lib); submodule add ../lib vendor/lib; commit .gitignore vendor
			(cd vendor/lib; commit a 2)`,
		check:   `is "$(git rev-parse refs/respawn/files:vendor/lib)" "$(git rev-parse :vendor/lib)"`,
		notices: []string{"machine: vendor/lib, origin"},
	},
	{name: "untracked repositories", build: `(new deep/clone); git init -q unborn`, check: `git -C deep/clone log`},
	{
		name: "a worktree and strays",
		build: `git worktree add -q trees/one; mkdir -p x/.git y; echo >x/.git/f; echo >x/f
			echo "gitdir: $PWD/gone" >y/.git`,
		check:   `fails test -e trees/one; fails test -e x/.git; test -f x/f`,
		notices: []string{"linked worktrees: trees/one$", "x/.git, y/.git$"},
		differs: true,
	},
	{
		name:    "part of a repository",
		build:   `commit .gitignore '*.log'; cd dir; echo >x.log; (new inner)`,
		check:   `is "$(ls -A | xargs)" "b inner"; git -C inner log`,
		notices: []string{"no history.*--repo /.*/repo$", "ignores them: x.log;"},
		differs: true,
	},
	{name: "a plain folder of repositories", build: `cd ..`, check: `git -C repo log`, differs: true},
	{
		name: "ignored and included files",
		build: `commit .gitignore "$(printf '*.log\n*.env\nbuild\nconf')"; mkdir build conf
			touch 1.log 2.log 3.log 4.log build/x conf/a.json conf/b z.env`,
		include: []string{"conf/*.json", "typo"},
		check:   `is "$(ls conf)" a.json; fails test -e build`,
		notices: []string{
			"ignores them: z.env, 1.log, .* and 2 more; --include", "bucket.*: conf/a.json$", "nothing matches typo$",
		},
	},
}

var stateLayouts = []layout{
	{
		name: "uncommitted work",
		build: `commit skipped 1; commit assumed 1; git update-index --skip-worktree skipped
			git update-index --assume-unchanged assumed; echo 2 | tee skipped assumed a intended gone; git add a
			echo 3 >a; git add -N intended gone; rm gone dir/b; ln -s a link; touch empty ':(odd) é' "$(printf 'x\ny')"
			chmod +x empty; git add empty link`,
		check: `is "$(git show :a)" 2; is "$(git show refs/respawn/files:skipped)" 2`,
	},
	{
		name: "refs",
		build: `git tag -am tag v1; git tag blob HEAD:a; git notes add -m note; git replace --graft HEAD
			git update-ref refs/remotes/up/main HEAD; git symbolic-ref refs/remotes/up/HEAD refs/remotes/up/main
			git update-ref refs/pull/1/head HEAD; git update-ref refs/respawn/head HEAD:a; echo private >a; git stash -q`,
		check:   `fails git cat-file -e "$(echo private | git hash-object --stdin)"`,
		notices: []string{"history: refs/pull, stashes$"},
	},
	{
		name:  "merge",
		build: `diverge; fails git merge side; git branch -D side`,
		check: `resolve; git merge --continue; git rev-parse HEAD^2`,
	},
	{
		name: "rebase",
		build: `diverge; git switch -q side; fails git rebase --rebase-merges main
			echo -SKEY >.git/rebase-merge/gpg_sign_opt`,
		check: `resolve; git rebase --continue; test -f c; is "$(git branch --show-current)" side`,
	},
	{
		name:  "rebase by patches",
		build: `diverge; git switch -q side; fails git rebase --apply main`,
		check: `resolve; git rebase --continue; test -f c`,
	},
	{
		name:  "cherry-pick",
		build: `diverge; fails git cherry-pick main..side; git branch -D side`,
		check: `resolve; git cherry-pick --continue; test -f c`,
	},
	{name: "revert", build: `commit a 2; commit a 3; fails git revert HEAD~`, check: `resolve; git revert --continue`},
	{name: "bisect", build: `commit a 2; git bisect start HEAD HEAD~2`, notices: []string{"bisect in progress$"}},
}

var settingLayouts = []layout{
	{
		name: "line ends, modes and links",
		build: `ln -s a link; commit c 1; git config core.autocrlf true; git config core.fileMode false
			git config core.symlinks false; rm a link; git checkout -q .; chmod +x c`,
	},
	{
		name: "signing, hooks and programs",
		build: `git config commit.gpgSign true; git config gpg.program "$PWD/gpg"; git config core.fsmonitor false
			git config http.https://hunter2@example.com.proxy hunter2
			for hook in pre-commit post-index-change; do
				printf '#!/bin/sh\ntouch %s/ran; exit 1' "$PWD" >.git/hooks/$hook; chmod +x .git/hooks/$hook
			done`,
		notices: []string{
			"hooks in .git: post-index-change, pre-commit$",
			`commit.gpgsign, gpg.program, http.\*.proxy`,
		},
	},
	{
		name:  "hooks of the project",
		build: `commit hooks/README 1; git config core.hooksPath ./hooks/`,
		check: `is "$(git config core.hooksPath)" ./hooks/`,
	},
	{
		name:    "hooks that are ignored",
		build:   `mkdir -p .husky/_; echo '*' >.husky/_/.gitignore; git config core.hooksPath .husky/_`,
		check:   `fails git config core.hooksPath`,
		notices: []string{"ignores them: .husky/", "core.hookspath$", "your hooks do not run"},
	},
	{
		name: "remotes",
		build: `git config url.https://ada:hunter2@example.com/.insteadOf ex:; git remote add origin ex:app.git
			git remote add scp git@example.com:app.git; git remote add ssh ssh://git:hunter2@example.com/app.git
			git config remote.origin.pushurl DISABLED; git update-ref refs/remotes/origin/main HEAD~
			git branch -qu origin/main; git config branch.other.remote "$PWD"
			git config 'branch.a"b.description' "$(printf ' #x\n"y\\')"`,
		check: `is "$(git remote get-url origin)" https://example.com/app.git
			is "$(git remote get-url --push origin)" no_push; is "$(git remote get-url scp)" git@example.com:app.git
			is "$(git remote get-url ssh)" ssh://git@example.com/app.git
			is "$(git config 'branch.a"b.description')" "$(printf ' #x\n"y\\')"`,
		notices: []string{`branch.\*.remote$`},
	},
	{
		name: "patterns outside the project",
		build: `printf '*.tmp' >../ignore; echo '!kept.tmp' >.git/info/exclude
			echo '* text' >../attributes; echo 'a own' >.git/info/attributes; commit .gitattributes '*.bin -text'
			git config core.excludesFile "$PWD/../ignore"; git config core.attributesFile "$PWD/../attributes"
			touch kept.tmp lost.tmp`,
		check: `git check-ignore lost.tmp; cd dir
			is "$(git check-attr -a ../a x.bin | sort | xargs)" "../a: own: set ../a: text: set x.bin: text: unset"`,
		notices: []string{"lost.tmp"},
	},
	{
		name:    "lfs",
		needs:   "git-lfs",
		build:   `git lfs install --local; git lfs track '*.bin'; commit x.bin old; commit x.bin large; echo new >y.bin`,
		check:   `is "$(cat x.bin)" large; git show refs/respawn/files:y.bin | grep -q '^oid sha256:'`,
		notices: []string{"older versions of LFS files$"},
	},
	{
		name: "another filter",
		build: `git config filter.up.clean 'tr a-z A-Z'; git config filter.up.smudge "$PWD/down"
			git config filter.unused.clean cat; commit .gitattributes '*.up filter=up'; commit x.up one; commit y.up two`,
		check:   `is "$(cat x.up)" one; is "$(git hash-object x.up)" "$(git rev-parse HEAD:x.up)"`,
		notices: []string{"without your filter up$"},
	},
}

func TestTheUsersOwnSettingsCountWhereTheyMakeSense(t *testing.T) {
	isolate(t)
	home := testenv.NewFolder(t)
	home.Write(files{"git/ignore": "*.swp\n", "config": "[core]\nautocrlf = input\npager = less\n[tag]\ngpgSign\n"})
	t.Setenv("XDG_CONFIG_HOME", home.Dir)
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(home.Dir, "config"))
	layout{
		check:   `grep -q swp .git/info/exclude; is "$(git config --local core.autocrlf)" input`,
		notices: []string{"settings for your machine: tag.gpgsign$"},
	}.test(t)
}

func TestARepositoryThatIsReadOnlyIsUploaded(t *testing.T) {
	isolate(t)
	dir := shell(t, t.TempDir(), "new repo; echo 2 >a; chmod -R a-w .git; pwd")
	defer shell(t, dir, "chmod -R u+w .git")
	archive, _ := readTar(t, dir, nil)
	shell(t, extract(t, archive), `is "$(git status --porcelain)" " M a"; git commit -qam work`)
}
