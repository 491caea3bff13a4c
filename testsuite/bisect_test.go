package testsuite_test

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// bisects runs a bisect of web, for a line of shell, that must end with a code.
func (w *world) bisects(code int, line string, flags ...string) starter.Bisected {
	w.Helper()
	args := append(append([]string{"bisect", "web", "--json"}, flags...), "--", "sh", "-c", line)
	return parse[starter.Bisected](w, w.exits(code, args...))
}

// numberTurns has each of some turns write its number to the file "turn", and run any line that is given for it.
func (w *world) numberTurns(count int, lines map[int]string) {
	w.Helper()
	client := w.client()
	for n := 1; n <= count; n++ {
		_, err := client.Prompt(w.Context(), sandbox.Ref{Sandbox: "web"}, fmt.Sprintf("!echo %d > turn; %s", n, lines[n]))
		require.NoError(w, err)
	}
}

func TestBisectFindsTheBadTurnAmong64InEightRuns(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web", w.script("export SET_UP=yes"))
	w.numberTurns(64, map[int]string{41: "touch bug"})
	// What one run leaves behind would fail the next.
	const test = `test "$SET_UP" && test ! -e left || exit 200; touch left; ! ls bug`

	for _, state := range []sandbox.State{sandbox.Running, sandbox.Recycled} {
		found := w.bisects(0, test)
		require.Equal(t, 41, *found.FirstBadTurn)
		require.LessOrEqual(t, found.Runs, 8)
		require.Equal(t, []int{64, 0}, []int{found.Probes[0].Turn, found.Probes[1].Turn})
		require.Equal(t, "!echo 41 > turn; touch bug", found.Prompt)
		require.Equal(t, []string{"bug", "turn"}, []string{found.Files[0].Path, found.Files[1].Path})
		require.Equal(t, "bug\n", found.CheckOutput)
		require.Equal(t, "respawn rewind web --to 40", found.Rewind)
		require.Equal(t, []string{"web " + string(state)}, w.states())
		w.ok("recycle", "web")
	}
	require.Len(t, w.turns("web"), 64)
	w.requireNoLeak()
}

func TestBisectSaysWhyItCanNameNoTurn(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web", w.script("touch turn; test ! -e no-setup"))
	require.Contains(t, w.exits(3, "bisect", "web", "--", "false").stderr, "no turn to search")
	w.numberTurns(6, map[int]string{2: "touch no-setup", 3: "rm no-setup", 5: "touch bug"})
	why := func(line string, flags ...string) string { return w.bisects(1, line, flags...).Failure.Message }

	require.Equal(t, "the command passes after turn 6, so no turn is bad", why("true"))
	require.Contains(t, why("false"), "fails already before turn 1")
	require.Contains(t, why("kill -9 $$"), "exited 137 after turn 6")
	require.Contains(t, why("! grep 4 turn || exit 125; ! ls bug", "--good", "3"),
		"is one of turns 4-5: some turns were skipped")
	require.Contains(t, why("! grep '[3-6]' turn", "--good", "1", "--bad", "3"), "one of turns 2-3")
	broken := w.bisects(0, "true", "--bad", "2")
	require.Equal(t, 2, *broken.FirstBadTurn)
	require.Contains(t, broken.CheckOutput, "setup.sh exited 1")
	require.Contains(t, broken.Notices[0], "setup fails after turn 2")
	require.Contains(t, w.exits(3, "bisect", "web", "--bad", "7", "--", "false").stderr, "no turn 7")
	require.Contains(t, w.exits(3, "bisect", "web", "--good", "6", "--", "false").stderr, "no turn to search")

	w.sh("web", "touch by-hand")
	w.prompt("web", "hello")
	told := w.ok("bisect", "web", "--good", "6", "--", "test", "!", "-e", "by-hand")
	require.Contains(t, told.stdout, "Turn 7 is the first bad turn")
	require.Contains(t, told.stderr, "files had also changed before turn 7 began")

	w.dev.end(syscall.SIGTERM)
	w.start("--keep-turns", "2", "--sweep-every", "1s")
	testenv.Eventually(t, "the checkpoints are thinned", func() bool {
		return w.run("diff", "web", "--turn", "5").code == 3
	})
	require.Regexp(t, "fails after turn 5, .* the checkpoints of turns 1-4 were thinned", why("! ls bug"))
	require.Len(t, w.states(), 1)

	w.ok("archive", "web", "--yes")
	archived := w.bisects(0, "! ls by-hand", "--good", "6")
	require.Equal(t, 7, *archived.FirstBadTurn)
	require.Empty(t, archived.Rewind, "it cannot be rewound")
}
