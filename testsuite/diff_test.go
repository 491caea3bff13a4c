package testsuite_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
)

func TestDiffShowsTurnsTheTotalAndTwoSandboxes(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	repo := w.repository("app", map[string]string{"notes": "zero\n"})
	w.create("web", "--repo", repo)
	w.create("other", "--repo", repo)
	w.prompt("web", "!echo one > notes")
	w.prompt("web", `!printf 'a\000b' > image`)
	w.prompt("web", "!echo three >> notes")
	w.sh("web", "echo by hand > later")
	w.sh("other", "echo one > notes")

	const stat = "image | Bin 0 -> 3 bytes\n notes |   3 ++-\n 2 files changed, 2 insertions(+), 1 deletion(-)"
	require.Equal(t, stat, w.ok("diff", "web", "--turn", "1-3", "--stat").stdout)
	require.Equal(t, []sandbox.FileStat{{Path: "image", Binary: true, NewSize: 3}},
		parse[sandbox.DiffStat](w, w.ok("diff", "web", "--turn", "2", "--stat", "--json")).Files)
	require.Contains(t, w.ok("diff", "web", "--turn", "2-3").stdout, "\n one\n+three")

	between := w.ok("diff", "other", "web").stdout
	require.Contains(t, between, "+by hand")
	require.Contains(t, between, "\n one\n+three")

	w.git(repo, "apply", w.write("total.patch", w.ok("diff", "web", "--total").stdout+"\n"))
	require.Equal(t, "a\x00b", w.file("app", "image"))
	require.Equal(t, "one\nthree", w.file("app", "notes"))
	require.Equal(t, "by hand", w.file("app", "later"))

	require.Contains(t, w.fails(2, "diff", "web", "--total", "--turn", "1").Message, "leave out --turn")
	require.Contains(t, w.fails(2, "diff", "web", "other", "--total").Message, "latest files")
	require.Contains(t, w.fails(2, "diff", "web", "web/main").Message, "the same files")
	require.Contains(t, w.fails(2, "diff", "web", "--turn", "3-1").Message, "not a range")
	require.Contains(t, w.fails(3, "diff", "web", "--turn", "2-9").Message, "no turn 9")
}
