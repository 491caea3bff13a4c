package project_test

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/internal/server/project"
	"github.com/respawn/respawn/sandbox"
)

func TestFetchFollowsHardLinksAndReadsOnlyForWhatIsMissing(t *testing.T) {
	p := newRepository(t)
	p.Sh("echo out > ../a; ln ../a outer; echo in > .git/x; ln .git/x inner; ln -s main.go link")
	listing := p.List()
	blobs, err := changes.NewBlobs()
	require.NoError(t, err)
	defer blobs.Close()
	for range 2 {
		require.NoError(t, listing.Fetch(blobs, []changes.Path{"outer", "inner", "link", "absent"}))
		require.Equal(t, 2, p.Passes)
	}
	for path, want := range map[changes.Path]string{"outer": "out\n", "inner": "in\n", "link": "main.go"} {
		content, err := os.ReadFile(blobs.File(listing.Version(path).Sum))
		require.NoError(t, err)
		require.Equal(t, want, string(content))
	}
}

func TestRulesThatAreAHardLinkApply(t *testing.T) {
	p := newRepository(t)
	p.Sh("echo '*.log' > .dockerignore; ln .dockerignore .gitignore; touch new.log")
	requireVisibleAsInGit(t, p)
}

func TestARepositoryHasItsRefsAndHooks(t *testing.T) {
	p := newRepository(t)
	first := git.ID(p.Git("rev-parse", "HEAD"))
	p.Sh("git update-ref " + git.BaseHeadRef + " HEAD; git pack-refs --all")
	second := git.ID(p.Commit(nil))
	p.Write(files{".git/hooks/pre-commit": "", ".git/hooks/update.sample": ""})
	listing := p.List()
	require.Equal(t, []project.Repository{{
		Head: second, Branch: "main", BaseHead: first,
		Refs:  map[string]git.ID{"refs/heads/main": second, git.BaseHeadRef: first},
		Hooks: map[string]changes.Sum{"pre-commit": listing.Version("main.go").Sum},
	}}, listing.Repositories())
}

func TestOnlyWhatARemoteHasIsPushed(t *testing.T) {
	p := newRepository(t)
	require.False(t, p.List().IsPushed("main.go"))
	p.Sh("git update-ref refs/remotes/origin/main HEAD; echo more > old.log; rm web/old.log; chmod +x build/*; touch new")
	listing := p.List()
	for path, want := range map[changes.Path]bool{
		"main.go": true, "absent": true, "old.log": false, "web/old.log": false, "build/tracked": false, "new": false,
	} {
		require.Equal(t, want, listing.IsPushed(path), path)
	}
	p.Git("add", "new")
	require.False(t, p.List().IsPushed("new"))
}

func pathsOf(list []changes.Change) (paths []changes.Path) {
	for _, change := range list {
		paths = append(paths, change.Path)
	}
	return paths
}

func TestCompareSortsChangesByWhetherTheyAreHidden(t *testing.T) {
	p := newRepository(t)
	p.Write(files{".gitignore": "*.env\n*.tmp\n", "a.env": "", "gone.tmp": "", "gone.out": "", "b.out": ""})
	before := p.List()
	p.Sh(`printf '*.tmp\n*.out\n' > .gitignore; rm gone.*; echo more > b.out; touch new.tmp; chmod +x main.go`)
	comparison := project.Compare(before, p.List())
	require.Equal(t, []changes.Path{".gitignore", "gone.out", "main.go"}, pathsOf(comparison.Changes))
	require.Equal(t, []changes.Path{"b.out", "gone.tmp", "new.tmp"}, pathsOf(comparison.Hidden))
	require.Equal(t, []changes.Path{"a.env"}, comparison.Revealed)
}

func TestASparseCheckoutThatNarrowsDeletesNothing(t *testing.T) {
	for _, flag := range []string{"--no-sparse-index", "--sparse-index"} {
		p := newRepository(t)
		before := p.List()
		p.Sh("git sparse-checkout set --cone " + flag + " web; test ! -e build; rm main.go")
		require.Equal(t, []changes.Path{"main.go"}, pathsOf(project.Compare(before, p.List()).Changes), flag)
	}
}

func TestEachLimitGivesAnErrorThatNamesIt(t *testing.T) {
	p := newRepository(t)
	p.Sh("git tag one; echo '*.log' > .gitignore")
	for counted, err := range project.ReadWithEachLimitAtOne(p.Checkpoint()) {
		require.ErrorContains(t, err, counted)
		require.Equal(t, sandbox.CodeFailed, sandbox.CodeOf(err))
	}
}

func TestAQuickReadEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := project.ReadQuickly(ctx, newRepository(t).Checkpoint(), nil)
	require.ErrorIs(t, err, context.Canceled)
}
