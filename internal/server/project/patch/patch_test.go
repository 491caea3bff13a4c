package patch_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/projecttest"
	"github.com/respawn/respawn/internal/server/project"
	"github.com/respawn/respawn/internal/server/project/patch"
)

func newDiff(t *testing.T, from, to *project.Listing, all bool) *patch.Diff {
	diff, err := patch.New(from, to, all)
	require.NoError(t, err)
	t.Cleanup(diff.Close)
	return diff
}

func textOf(t *testing.T, diff *patch.Diff) string {
	var text strings.Builder
	require.NoError(t, diff.Write(&text))
	return text.String()
}

func TestWhatIsLeftOutIsCounted(t *testing.T) {
	p := projecttest.New(t)
	p.Git("init")
	p.Commit(map[string]string{".gitignore": "*.log\n"})
	before := p.List()
	p.Sh("git worktree add -q tree; mkdir .GIT; touch a.log b.log .GIT/x; ln -s a.log .gitmodules")
	require.Equal(t, "# Changed files that git ignores: 2. Show them with --all.\n"+
		"# Changed files in the linked worktree tree: 1. Show them with --all.\n"+
		"# Changed files whose names git refuses: 2. Copy them with cp.\n",
		textOf(t, newDiff(t, before, p.List(), false)))

	all := textOf(t, newDiff(t, before, p.List(), true))
	require.Contains(t, all, "b/a.log")
	require.Contains(t, all, "b/tree/.gitignore")
}

func TestLinesAreCountedAsGitCountsThem(t *testing.T) {
	p := projecttest.New(t)
	p.Sh(`git init -q; seq 5000 > long; seq 5 > short; seq 3 > gone; printf '\0' > image; git add .; git commit -qm One`)
	before := p.List()
	p.Sh(`seq 5000 | sed 's/7$/seven/; /00$/d' > long; seq 2 9 > short; rm gone; echo >> image; touch new; git add .`)
	stat, err := newDiff(t, before, p.List(), false).Stat()
	require.NoError(t, err)
	var lines []string
	for _, file := range stat.Files {
		counts := fmt.Sprintf("%d\t%d", file.Insertions, file.Deletions)
		if file.Binary {
			counts = "-\t-"
		}
		lines = append(lines, counts+"\t"+file.Path)
	}
	require.Equal(t, p.Git("diff", "--cached", "--numstat"), strings.Join(lines, "\n"))
}

func TestATextTooLargeToCompareIsABinaryPatch(t *testing.T) {
	p := projecttest.New(t)
	p.Sh("seq 700000 > large; yes '' | head -300000 > tall")
	before := p.List()
	p.Sh("echo more >> large; echo more >> tall")
	text := textOf(t, newDiff(t, before, p.List(), false))
	require.Equal(t, 2, strings.Count(text, "GIT binary patch"))
	p.Write(map[string]string{"../patch": text})
	p.Git("apply", "--reverse", "../patch")
	require.Empty(t, project.Compare(before, p.List()).Changes)
}
