package store_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// rerunIfRoot runs the test again as an ordinary user, since no file mode binds root. It reports
// whether it did, in which case the caller has nothing left to do.
func rerunIfRoot(t *testing.T) bool {
	if os.Geteuid() != 0 {
		return false
	}
	if runtime.GOOS != "linux" {
		testenv.Lack(t, "Linux, or a user who is not root")
	}
	const nobody = 65534
	// This name reaches the test's program although its folder is private to root.
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Dir = "/"
	cmd.Env = []string{"TMPDIR=/tmp"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
	return true
}

func TestAFolderThatCannotBeReadFailsItsListingAndNothingIsRemoved(t *testing.T) {
	if rerunIfRoot(t) {
		return
	}
	sweep := func(f fixture) error { return f.SweepOrphans(f.t.Context(), 0) }
	for _, c := range []struct {
		name, folder string
		use          func(fixture) error
	}{
		{"a sweep without names", "names", sweep},
		{"a sweep without one name", "names/*", sweep},
		{"a sweep without sandboxes", "sandboxes", sweep},
		{"a sweep without records", "sandboxes/id-web/records", sweep},
		{"a sweep without uploads", "uploads", sweep},
		{"the list of sandboxes", "sandboxes", func(f fixture) error {
			_, err := f.Sandboxes(f.t.Context())
			return err
		}},
		{"the newest checkpoint", "sandboxes/id-web/checkpoints", func(f fixture) error {
			_, err := f.Box("id-web").NewestCheckpoint(f.t.Context(), records.Sandbox{})
			return err
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			f := open(t, "file://"+dir)
			f.create("web")
			f.overwrite("sandboxes/id-web/checkpoints/1.json", "{}")
			f.overwrite("uploads/web/1", "")
			before := f.keys("")
			folders, err := filepath.Glob(filepath.Join(dir, c.folder))
			require.NoError(t, err)

			require.NoError(t, os.Chmod(folders[0], 0))
			failure := c.use(f)
			require.NoError(t, os.Chmod(folders[0], 0o700))

			require.ErrorIs(t, failure, fs.ErrPermission)
			require.Empty(t, sandbox.CodeOf(failure))
			require.Equal(t, before, f.keys(""))
		})
	}
}

func TestAFolderIsListedInKeyOrderWhereverItsPagesEnd(t *testing.T) {
	f := open(t, "file://"+t.TempDir())
	keys := []string{"p/a-b/1", "p/a.json", "p/a/1", "p/a/2/1", "p/a/2/2", "p/a/3", "p/a0", "p/b/1"}
	for _, key := range append([]string{"p/a/1.2f.tmp", "q/1"}, keys...) {
		f.overwrite(key, "")
	}
	for firstPage := 1; firstPage <= len(keys)+1; firstPage++ {
		listed, err := f.Keys(t.Context(), "p/", firstPage)
		require.NoError(t, err)
		require.Equal(t, keys, listed, "with a first page of %d", firstPage)
	}
}
