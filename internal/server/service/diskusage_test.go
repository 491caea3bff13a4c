package service_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/service/servicetest"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

func TestDiskUsageSaysWhichInstallsNewSandboxesGetAndAddsUp(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	f := servicetest.New(t)
	box := f.Store.Box(f.AddSandbox("web").ID)
	add := func(key string, age time.Duration, unshared string) string {
		madeAt := time.Now().Add(-age)
		install := records.Install{ID: records.InstallID(key, madeAt), CreatedAt: madeAt, Sandbox: "first"}
		install.Unshared = unshared
		require.NoError(t, f.Store.SaveInstall(ctx, install))
		return install.ID
	}
	superseded := add("a", time.Hour, "")
	current := add("a", 0, "")
	expired := add("b", records.InstallLifetime+time.Hour, "")
	unshared := add("c", 0, ".npmrc has a secret")
	require.NoError(t, f.Store.SaveInstallOutline(ctx, "d-1", strings.NewReader("half")))
	require.NoError(t, box.PinInstall(ctx, current))
	const leftover = 10_000
	_, err := f.Store.Box("removed").SaveLayer(ctx, store.Workspace, "1", strings.NewReader(strings.Repeat("x", leftover)))
	require.NoError(t, err)

	usage, err := f.DiskUsage(ctx)
	require.NoError(t, err)
	require.Len(t, usage.Sandboxes, 1)
	sum := usage.Sandboxes[0].OwnBytes + usage.OtherBytes
	installs := map[string]sandbox.CachedInstall{}
	states := map[string]sandbox.InstallState{}
	for _, install := range usage.Installs {
		sum += install.Bytes
		installs[install.ID] = install
		states[install.ID] = install.State
	}
	require.Equal(t, map[string]sandbox.InstallState{
		superseded: sandbox.InstallSuperseded,
		current:    sandbox.InstallCurrent,
		expired:    sandbox.InstallExpired,
		unshared:   sandbox.InstallUnshared,
		"d-1":      sandbox.InstallUncached,
	}, states)
	require.Equal(t, []string{"web"}, installs[current].UsedBy)
	require.Equal(t, "first", installs[current].MadeFor)
	require.Equal(t, ".npmrc has a secret", installs[unshared].Reason)
	require.EqualValues(t, len("half"), installs["d-1"].Bytes)
	require.InDelta(t, leftover, usage.OtherBytes, 100)
	require.Equal(t, usage.TotalBytes, sum)
}
