//go:build limits

package testsuite_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
)

// These take minutes and gigabytes, so they need -tags limits. The checkpoint package tests the same
// checks at small sizes.

func TestAWorkspaceMayBeAsLargeAsItsLimitAndNoLarger(t *testing.T) {
	w := onProcesses(t)
	w.create("web")
	w.sh("web", fmt.Sprintf("truncate -s %d huge", sandbox.MaxWorkspaceBytes))
	w.ok("checkpoint", "web")
	w.sh("web", "echo > more")
	require.Contains(t, w.fails(1, "checkpoint", "web").Message, "limit of 20GiB")
}

func TestAWorkspaceMayHaveAsManyFilesAsItsLimitAndNoMore(t *testing.T) {
	w := onProcesses(t)
	w.create("web")
	project := w.sh("web", "pwd")
	for n := range sandbox.MaxWorkspaceFiles {
		dir := filepath.Join(project, fmt.Sprint(n/1000))
		if n%1000 == 0 {
			require.NoError(t, os.Mkdir(dir, 0o755))
			require.NoError(t, os.WriteFile(filepath.Join(dir, "0"), nil, 0o644))
		} else { // a link counts as a file, and needs no inode
			require.NoError(t, os.Link(filepath.Join(dir, "0"), filepath.Join(dir, fmt.Sprint(n%1000))))
		}
	}
	w.ok("checkpoint", "web")
	w.sh("web", "echo > more")
	require.Contains(t, w.fails(1, "checkpoint", "web").Message, "limit of 2000000 files")
}

func TestASessionBlobMayBeAsLargeAsItsLimitAndNoLarger(t *testing.T) {
	w := onProcesses(t)
	w.create("web")
	w.prompt("web", fmt.Sprintf("!truncate -s %d $SCRIPTED_HOME/sessions/huge.jsonl", sandbox.MaxSessionBytes-1000))
	tooLarge := w.exits(1, "prompt", "web", "!truncate -s +1000 $SCRIPTED_HOME/sessions/huge.jsonl")
	require.Contains(t, tooLarge.stderr, "limit of 1GiB")
}
