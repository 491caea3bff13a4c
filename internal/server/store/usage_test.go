package store_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/store"
)

func (f fixture) usage() store.Usage {
	usage, err := f.Usage(f.t.Context())
	require.NoError(f.t, err)
	return usage
}

func usageAddsUp(t *testing.T, f fixture) {
	f.overwrite("sandboxes/web/workspace/1", "1")
	f.overwrite("sandboxes/web/turns/main/1.json", "22")
	f.overwrite("installs/key/key-1/outline", "4444")
	f.overwrite("uploads/web/1", "88888888")
	require.Equal(t, store.Usage{
		Total:     15 + int64(len(f.content("installation.json"))),
		Sandboxes: map[string]store.SandboxUsage{"web": {Own: 3}},
		Installs:  map[string]int64{"key-1": 4},
		Uploads:   8,
	}, f.usage())
}

func TestUsageCountsALinkedFileOnce(t *testing.T) {
	dir := t.TempDir()
	f := open(t, "file://"+dir)
	empty := f.usage().Total
	f.overwrite(sourceKey, strings.Repeat("x", 1000))
	require.NoError(t, copyLayer(t.Context(), f.Store))
	f.overwrite("sandboxes/fork/workspace/own", strings.Repeat("x", 100))
	// An upload is linked to its sandbox's files, and a backup may link to anything.
	f.overwrite("uploads/source/1", strings.Repeat("x", 10))
	upload := filepath.Join(dir, "uploads/source/1")
	require.NoError(t, os.Link(upload, filepath.Join(dir, "sandboxes/source/file")))
	require.NoError(t, os.Link(upload, filepath.Join(t.TempDir(), "backup")))
	f.overwrite("probe.1.tmp", "x")

	require.Equal(t, store.Usage{
		Total:     empty + 1111,
		Sandboxes: map[string]store.SandboxUsage{"source": {Own: 10, Shared: 1000}, "fork": {Own: 100, Shared: 1000}},
		Shared:    1000,
		Installs:  map[string]int64{},
	}, f.usage())
}

func TestUsageFollowsALinkToTheBucketAndFailsOnceThatHasGone(t *testing.T) {
	link := filepath.Join(t.TempDir(), "bucket")
	require.NoError(t, os.Symlink(t.TempDir(), link))
	f := open(t, "file://"+link)
	f.overwrite("uploads/web/1", "22")
	require.EqualValues(t, 2, f.usage().Uploads)

	require.NoError(t, os.Remove(link))
	_, err := f.Usage(t.Context())
	require.ErrorContains(t, err, "cannot be reached")
}
