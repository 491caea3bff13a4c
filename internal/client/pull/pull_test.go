package pull_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/client/pull"
	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/internal/guest/repo"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

type files = map[string]string

const branch = "respawn/web"

// pair is the user's repository, which is the working folder, and the sandbox's.
type pair struct {
	t          *testing.T
	local, box testenv.Folder
}

func unrelated(t *testing.T) pair {
	p := pair{t, testenv.NewFolder(t), testenv.NewFolder(t)}
	p.local.Git("init", "--initial-branch=main")
	p.box.Git("init", "--initial-branch=main")
	t.Chdir(p.local.Dir)
	return p
}

func cloned(t *testing.T) pair {
	p := unrelated(t)
	p.local.Commit(files{"kept": "one", "doomed": "", ".gitignore": "*.log"})
	p.box.Git("pull", p.local.Dir, "main")
	return p
}

func (p pair) pull(branch string, force bool) (pull.Result, error) {
	openWork := func(have []string) (io.ReadCloser, error) {
		var in guestapi.WorkInput
		for _, id := range have {
			in.Have = append(in.Have, git.ID(id))
		}
		var work bytes.Buffer
		err := repo.WriteWork(p.t.Context(), &work, p.box.Dir, in)
		return io.NopCloser(&work), err
	}
	return pull.Into(p.t.Context(), ".", branch, force, pull.Sandbox{OpenWork: openWork})
}

func (p pair) mustPull() pull.Result {
	pulled, err := p.pull(branch, false)
	require.NoError(p.t, err)
	require.Equal(p.t, pulled.Commit, p.local.Git("rev-parse", branch))
	return pulled
}

func state(f testenv.Folder) string { return f.Git("status", "--porcelain=2", "--branch") }

func TestAPullBringsCommitsAndUncommittedWorkAndChangesNothingElse(t *testing.T) {
	p := cloned(t)
	p.local.Commit(files{"only-here": ""})
	p.local.Write(files{"kept": "my own edit"})
	committed := p.box.Commit(files{"committed": ""})
	p.box.Git("rm", "doomed")
	p.box.Write(files{"kept": "two", "untracked": "", "ignored.log": ""})
	before := []string{state(p.local), state(p.box)}

	require.Equal(t, "Uncommitted work from the sandbox", p.mustPull().Subject)
	require.Equal(t, committed, p.local.Git("rev-parse", branch+"^"))
	require.Equal(t, ".gitignore\ncommitted\nkept\nuntracked", p.local.Git("ls-tree", "--name-only", branch))
	require.Equal(t, "two", p.local.Git("show", branch+":kept"))
	require.Equal(t, before, []string{state(p.local), state(p.box)})
}

func TestAPullWithNothingNewGivesTheSharedCommit(t *testing.T) {
	p := cloned(t)
	for range 2 {
		require.Equal(t, p.local.Git("rev-parse", "HEAD"), p.mustPull().Commit)
	}
}

func TestAPullReplacesTheOneBeforeEvenWithNoCommitOnEitherSide(t *testing.T) {
	p := unrelated(t)
	for _, content := range []string{"first", "second", "third"} {
		p.box.Write(files{"file": content})
		p.mustPull()
		require.Equal(t, content, p.local.Git("show", branch+":file"))
	}
}

func TestCommitsThatWerePulledOutliveAResetOfTheSandbox(t *testing.T) {
	p := cloned(t)
	p.box.Commit(files{"committed": ""})
	p.box.Write(files{"draft": ""})
	first := p.mustPull()
	p.box.Git("clean", "--force")
	second := p.mustPull()
	require.Equal(t, first.Commit, second.Replaced)

	p.box.Git("reset", "--hard", "HEAD^")
	_, err := p.pull(branch, false)
	require.ErrorContains(t, err, "has commits that the sandbox lacks")
	require.Equal(t, second.Commit, p.local.Git("rev-parse", branch))
}

func TestTheUsersOwnCommitsOnTheBranchAreReplacedOnlyByForce(t *testing.T) {
	p := cloned(t)
	p.mustPull()
	p.local.Git("switch", branch)
	own := p.local.Commit(files{"mine": ""})
	theirs := p.box.Commit(files{"theirs": ""})
	_, err := p.pull(branch, true)
	require.ErrorContains(t, err, "is checked out")

	p.local.Git("switch", "main")
	_, err = p.pull(branch, false)
	require.ErrorContains(t, err, "--force")
	require.Equal(t, sandbox.CodeConflict, sandbox.CodeOf(err))
	require.Equal(t, own, p.local.Git("rev-parse", branch))

	pulled, err := p.pull(branch, true)
	require.NoError(t, err)
	require.Equal(t, theirs, pulled.Commit)
}

func TestABadBranchOrAFolderThatIsNoRepositoryIsInvalid(t *testing.T) {
	p := cloned(t)
	for _, name := range []string{"", "a b", "a:main", "../main", "*"} {
		_, err := p.pull(name, false)
		require.Equal(t, sandbox.CodeInvalid, sandbox.CodeOf(err), "%q", name)
	}
	t.Chdir(t.TempDir())
	_, err := p.pull(branch, false)
	require.ErrorContains(t, err, "run pull inside the git repository")
}
