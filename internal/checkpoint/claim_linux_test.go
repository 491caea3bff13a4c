package checkpoint_test

import (
	"archive/tar"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/dev/testenv"
)

// claimVariable gives the folder to a test that [rerunWithClaim] has started.
const claimVariable = "RESPAWN_TEST_CLAIM"

// rerunWithClaim runs the test again as an ordinary user. It gets a folder like the top of a Kubernetes claim, which
// belongs to root and which the user's group may write in.
func rerunWithClaim(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Lack(t, "root, to make a folder for another user")
	}
	const nobody = 65534
	claim, err := os.MkdirTemp("/tmp", "claim-") //nolint:usetesting // The user could not reach a folder in t.TempDir.
	require.NoError(t, err)
	defer os.RemoveAll(claim)
	require.NoError(t, os.Chown(claim, 0, nobody))
	require.NoError(t, os.Chmod(claim, os.ModeSetgid|0o775))

	// This name reaches the test's program although its folder is private to root.
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Dir = "/"
	cmd.Env = []string{"TMPDIR=/tmp", claimVariable + "=" + claim}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
}

func TestAUserRestoresIntoRootsFolderAndCheckpointsItAsTheirOwn(t *testing.T) {
	claim := os.Getenv(claimVariable)
	if claim == "" {
		rerunWithClaim(t)
		return
	}
	h := newHistory(t, t.TempDir())
	h.write("project/work.txt", "work")
	snapshot := h.take()

	h.Dir = claim
	h.Cache = t.TempDir()
	h.restore(snapshot)
	require.Equal(t, map[string]string{"project/work.txt": "work"}, contents(t, claim))

	h.base = nil
	owners := map[string]int{}
	require.NoError(t, checkpoint.EachEntry(h.open, h.take(), func(header *tar.Header, _ io.Reader) error {
		owners[header.Name] = header.Uid
		return nil
	}))
	require.Equal(t, map[string]int{".": me.UID, "project": me.UID, "project/work.txt": me.UID}, owners)
}
