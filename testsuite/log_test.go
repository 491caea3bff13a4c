package testsuite_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// memoryAddedBy returns by how many megabytes the worker's resident memory rises while work runs.
func (w *world) memoryAddedBy(work func()) int {
	w.Helper()
	const resetPeak = "5"
	path := fmt.Sprintf("/proc/%d/clear_refs", w.dev.cmd.Process.Pid)
	require.NoError(w, os.WriteFile(path, []byte(resetPeak), 0))
	before := w.peakMemory()
	work()
	return w.peakMemory() - before
}

// byteCounter counts what is written to it.
type byteCounter int

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

// printsAtOnce runs copies of a command at once, each of which must print at least a number of bytes.
func (w *world) printsAtOnce(copies, atLeast int, args ...string) {
	w.Helper()
	var waits []func()
	for range copies {
		var printed byteCounter
		cmd := w.command(args...)
		cmd.Stdout = &printed
		require.NoError(w, cmd.Start())
		waits = append(waits, func() {
			require.NoError(w, cmd.Wait())
			require.GreaterOrEqual(w, int(printed), atLeast)
		})
	}
	for _, wait := range waits {
		wait()
	}
}

func TestTheWorkersMemoryDoesNotGrowWithATranscript(t *testing.T) {
	t.Parallel()
	const turns, replySize, allowedMegabytes = 4, 50_000_000, 100
	// The worker is a process of its own, since dev's also holds Temporal's heap and its garbage.
	cluster := newWorld(t, "").start("--no-worker")
	w, token := cluster.join("a", ""), cluster.file("token")
	w.create("web", w.awkward("")...)
	client, web := w.client(), sandbox.Ref{Sandbox: "web"}
	for range turns {
		_, err := client.Prompt(t.Context(), web, fmt.Sprint("say ", replySize), starter.Brief())
		require.NoError(t, err)
	}
	w.dev.end(syscall.SIGTERM) // or the reads would fit in the heap that the turns left
	w.startWorker()
	oneTurn := w.file("url") + "/api/v1/sandboxes/web/conversations/main/turns/1"
	edit := w.write("thread.txt", "@@ turn 2\n@@ user\nsay less\n")

	for _, read := range []struct {
		name string
		run  func()
	}{
		{"three logs", func() { w.printsAtOnce(3, turns*replySize, "log", "web") }},
		{"one turn", func() { w.curl(oneTurn, "--fail", "--oauth2-bearer", token, "--output", os.DevNull) }},
		{"the editable form", func() { w.printsAtOnce(1, turns*replySize, "log", "web", "--editable") }},
		{"an edited fork", func() { w.ok("fork", "web", "web/edited", "--from-file", edit) }},
		{"a fork that drops a turn", func() { w.ok("fork", "web", "web/dropped", "--drop", "1") }},
	} {
		added := w.memoryAddedBy(read.run)
		t.Logf("%s added %d MB", read.name, added)
		assert.Less(t, added, allowedMegabytes, read.name)
	}
}

func TestALogThatFailsPartWayPrintsTheEarlierTurnsAndSaysWhy(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web", w.awkward("")...)
	w.prompt("web", "say 1000000")
	w.prompt("web", "hello")
	record, err := os.ReadFile(w.objects("web", "turns/*/000002.json")[0])
	require.NoError(t, err)
	transcript := w.objects("web", "transcripts/"+field(string(record), "transcript"))[0]
	require.NoError(t, os.WriteFile(transcript, []byte("garbage"), 0o600))

	for _, args := range [][]string{{"log", "web"}, {"log", "web", "--editable"}} {
		printed := w.exits(1, args...)
		assert.True(t, strings.Contains(printed.stdout, "say 1000000"), "%v prints the first turn", args)
		assert.Contains(t, printed.stderr, "is damaged")
	}
	require.Contains(t, w.fails(1, "log", "web").Message, "is damaged", "with --json, the error is all that is printed")
	require.Contains(t, w.api(500, "GET /sandboxes/web/conversations/main/turns/2", ""), "is damaged")

	_, err = w.client().Log(t.Context(), sandbox.Ref{Sandbox: "web"})
	require.Equal(t, sandbox.CodeFailed, sandbox.CodeOf(err))
	require.ErrorContains(t, err, "is damaged")
}
