package testsuite_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// The ways in which tests make a bucket, a disk or a guest fail.

// obeyModes has servers that are started from now on kept out by a folder's mode, as root's are not.
func (w *world) obeyModes() {
	if os.Geteuid() == 0 {
		w.wrapper = []string{testenv.Program(w, "setpriv"), "--bounding-set=-dac_override,-dac_read_search"}
	}
}

// limitFiles keeps a process from writing a file past a size, which may be "unlimited".
func (p *process) limitFiles(size string) {
	ctx := context.Background()
	_, _ = testenv.Output(ctx, nil, "prlimit", "--fsize="+size+":", "--pid", strconv.Itoa(p.cmd.Process.Pid))
}

// smallDisk mounts a file system of a few megabytes on a folder of the home.
func (w *world) smallDisk(name string) string {
	w.Helper()
	dir := filepath.Join(w.home, name)
	require.NoError(w, os.Mkdir(dir, 0o700))
	if _, err := testenv.Output(w.Context(), nil, "mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", dir); err != nil {
		testenv.Lack(w, "the right to mount a file system")
	}
	w.Cleanup(func() {
		w.removeAll()
		_, err := testenv.Output(context.Background(), nil, "umount", "--lazy", dir)
		assert.NoError(w, err)
	})
	return dir
}

// signalGuest is a shell line that sends a signal to the guest of the container that it runs in.
func signalGuest(signal string) string {
	return "kill -" + signal + ` $(grep -la 'respawn-guest.serv[e]' /proc/[0-9]*/cmdline | cut -d/ -f3 | grep -vx 1)`
}

// sweep starts one, beside those on the schedule.
func (w *world) sweep() client.WorkflowRun {
	w.Helper()
	run, err := w.temporal().ExecuteWorkflow(w.Context(), client.StartWorkflowOptions{TaskQueue: wire.TaskQueue}, "Sweep")
	require.NoError(w, err)
	return run
}

// awaitLogged waits until the servers have logged a text so many more times.
func (w *world) awaitLogged(text string, times int) {
	w.Helper()
	before := strings.Count(w.logs(), text)
	testenv.Eventually(w, "the log says "+text, func() bool { return strings.Count(w.logs(), text) >= before+times })
}

func (w *world) awaitTurns(conversation string, count int) []sandbox.Turn {
	w.Helper()
	var turns []sandbox.Turn
	testenv.Eventually(w, fmt.Sprintf("%s has %d turns", conversation, count), func() bool {
		turns = w.turns(conversation)
		return len(turns) >= count
	})
	require.Len(w, turns, count)
	return turns
}

// until is a shell line that waits for a file. It has no brackets, so that it can go to the stand-in model.
func until(file string) string { return "until test -e " + file + "; do sleep 0.05; done" }
