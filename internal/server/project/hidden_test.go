package project_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/dev/projecttest"
	"github.com/respawn/respawn/internal/server/project"
)

type files = map[string]string

func newRepository(t *testing.T, initFlags ...string) *projecttest.Project {
	p := projecttest.New(t)
	p.Git(append([]string{"init", "--initial-branch=main"}, initFlags...)...)
	p.Commit(files{"main.go": "", "old.log": "", "build/tracked": "", "web/old.log": ""})
	return p
}

func visibleIn(listing *project.Listing) []string {
	var names []string
	for path := range listing.Visible() {
		names = append(names, string(path))
	}
	return names
}

func requireVisibleAsInGit(t *testing.T, p *projecttest.Project) {
	t.Helper()
	want := strings.Split(p.Git("ls-files", "--cached", "--others", "--exclude-standard"), "\n")
	slices.Sort(want)
	require.Equal(t, want, visibleIn(p.List()))
}

func TestWhatIsIgnoredIsWhatGitSays(t *testing.T) {
	for name, rules := range map[string]files{
		"names":                        {".gitignore": "*.log\n!keep.log\nnode_modules\n"},
		"classes and braces":           {".gitignore": "[!n]*.log\n*.{go,js}\n[\n"},
		"folders":                      {".gitignore": "build/\n"},
		"anchors":                      {".gitignore": "/new.*\nweb/src\n**/left\n"},
		"comments, escapes and spaces": {".gitignore": "#notes\n\na\\ b\nnew.go  \n"},
		"a file saved on Windows":      {".gitignore": "\ufeff*.log\r\nbuild/\r\n"},
		"an exception in a folder":     {".gitignore": "build/*\n!build/keep\n"},
		"an exception at any depth":    {".gitignore": "build/**\n!build/keep\n"},
		"an exception that is void":    {".gitignore": "build/\n!build/keep\n", "build/.gitignore": "!out\n"},
		"all but one kind":             {".gitignore": "*\n!*/\n!*.go\n"},
		"the nearest rule wins":        {".gitignore": "*.log\n", "web/.gitignore": "!*.log\n/index.js\n"},
		"the repository's own rules":   {".git/info/exclude": "*.log\n", ".gitignore": "!keep.log\n"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newRepository(t)
			p.Write(files{
				"new.go": "", "new.log": "", "keep.log": "", "#notes": "", "a b": "",
				"build/out": "", "build/keep": "", "build/deep/out": "",
				"web/build": "", "web/new.log": "", "web/index.js": "",
				"web/node_modules/left/index.js": "", "web/src/new.go": "",
			})
			p.Write(rules)
			requireVisibleAsInGit(t, p)
		})
	}
}

func TestTrackedFilesAreKnownFromEveryFormatOfIndex(t *testing.T) {
	for _, hash := range []string{"sha1", "sha256"} {
		for _, flags := range []string{"", "--index-version=4", "--split-index", "--index-version=4 --split-index"} {
			t.Run(hash+flags, func(t *testing.T) {
				p := newRepository(t, "--object-format="+hash)
				many := files{strings.Repeat("long", 50) + ".log": ""}
				for i := range 400 {
					many[fmt.Sprintf("logs/%03d.log", i)] = ""
				}
				p.Write(many)
				p.Sh("git add .; git config splitIndex.maxPercentChange 100; git update-index " + flags)
				// These make runs and single bits in both bitmaps of a split index, and an extended flag.
				p.Sh(`git rm -q --cached logs/[01]*.log logs/377.log; echo new > logs/300.log; git add logs/300.log
					touch added.log meant.log other.log; git add added.log; git add -N meant.log; echo '*.log' > .gitignore`)
				requireVisibleAsInGit(t, p)
				require.Equal(t, hash == "sha256", p.List().UsesSHA256())
			})
		}
	}
}

func TestTheRulesApplyWithoutAnIndexThatCannotBeRead(t *testing.T) {
	p := newRepository(t)
	p.Write(files{".gitignore": "*.log", ".git/index": "DIRC"})
	require.Equal(t, []string{".gitignore", "build/tracked", "main.go"}, visibleIn(p.List()))
}

func TestNestedRepositoriesHaveTheirOwnRulesAndWorktreesAreHidden(t *testing.T) {
	p := newRepository(t)
	p.Sh(`git init -q ../lib; touch ../lib/lib.log; git -C ../lib add .; git -C ../lib commit -qm Lib
		git -c protocol.file.allow=always submodule -q add "$PWD/../lib" worktrees/lib
		git init -q inner; echo '*.tmp' > inner/.git/info/exclude; touch inner/a.log inner/a.tmp
		git init -q empty; git clone -q ../lib cache/lib; git worktree add -q trees/one
		printf '*.log\ncache\nworktrees\n' > .gitignore`)
	listing := p.List()
	for path, want := range map[changes.Path]string{
		"inner/a.log":           " ",
		"worktrees/lib/lib.log": " ",
		"inner/a.tmp":           "inner/a.tmp ignored",
		"cache/lib/lib.log":     "cache ignored",
		"absent/cache/a/b":      "absent/cache ignored",
		"trees/one/main.go":     "trees/one worktree",
	} {
		root, why := listing.Hidden(path)
		require.Equal(t, want, fmt.Sprintf("%s %s", root, why), path)
	}
	require.Zero(t, listing.Version("worktrees/lib/.git"))
	require.NotZero(t, listing.Version("trees/one/main.go"))

	var tops []changes.Path
	for _, repository := range listing.Repositories() {
		tops = append(tops, repository.Path)
	}
	require.Equal(t, []changes.Path{"", "empty", "inner", "worktrees/lib"}, tops)
	require.EqualValues(t, p.Git("-C", "../lib", "rev-parse", "HEAD"), listing.Repositories()[3].Head)
}
