package testsuite_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
)

func TestAForkAddsAlmostNothingToTheBucketAndOutlivesItsParent(t *testing.T) {
	t.Parallel()
	const size, little = 4 << 20, 64 << 10
	w := onProcesses(t)
	df := func() sandbox.DiskUsage { return asJSON[sandbox.DiskUsage](w, "df") }
	w.create("web")
	w.prompt("web", "!head -c 4194304 /dev/urandom > noise")
	checksum := w.sh("web", "cksum noise")
	before := df()
	require.InDelta(t, size, before.Sandboxes[0].OwnBytes, little)

	w.ok("fork", "web", "copy")
	w.prompt("copy", "hello")
	forked := df()
	require.InDelta(t, before.TotalBytes, forked.TotalBytes, little)
	require.InDelta(t, size, forked.SharedBytes, little)
	require.Regexp(t, `(?m)^copy +4\.\d+MiB +[\d.]+KiB +4[\d.]*MiB$`, w.ok("df").stdout)

	w.ok("rm", "web", "--yes")
	left := df()
	require.InDelta(t, size, left.Sandboxes[0].OwnBytes, little)
	require.Zero(t, left.SharedBytes)
	w.ok("recycle", "copy")
	require.Equal(t, checksum, w.sh("copy", "cksum noise"))
}
